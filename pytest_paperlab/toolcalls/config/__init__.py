"""Eval configs: the scoring config, which defines a measurement, and its envelopes."""

from pytest_paperlab.toolcalls.config.candidates import Candidate
from pytest_paperlab.toolcalls.config.codes import exit_status
from pytest_paperlab.toolcalls.config.envelope import Envelope, envelope_from, is_envelope
from pytest_paperlab.toolcalls.config.eval_config import EvalConfig
from pytest_paperlab.toolcalls.config.loading import eval_config_from, load_eval_config

__all__ = [
    "Candidate",
    "Envelope",
    "EvalConfig",
    "envelope_from",
    "eval_config_from",
    "exit_status",
    "is_envelope",
    "load_eval_config",
]
