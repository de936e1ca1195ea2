"""Variants of the scoring config in ``support.benchmarks``, and what loading says of them."""

import pytest

from pytest_paperlab.config.violations import ConfigError
from pytest_paperlab.toolcalls.config import load_eval_config

from support.benchmarks import (
    candidate,
    publication,
    write_config,
)

SCHEMA, PATH = "eval_config_schema_invalid", "eval_config_path_invalid"
IDENTITY, MUTABLE = "candidate_identity_invalid", "candidate_revision_mutable"
POLICY, SECRET = "eval_publication_policy_violation", "secret_in_eval_config"
EXTENSION, MODE = "eval_candidate_provider_extension_invalid", "unsupported_eval_mode"

ORACLE = {"kind": "python", "pack_manifest": "pack/manifest.yaml", "resource": "pack/backend.py"}
EXECUTABLE = {"eval": {"mode": ["executable"]}, "source_oracle": ORACLE}
HELD_OUT = {
    "eval": {"mode": ["held_out_eval"]},
    "source_oracle": ORACLE,
    "held_out_eval": {
        "policy_hash": "sha256:" + "0" * 64,
        "fixture_refs": ['["crates","K-9"]'],
        "template_ids": [],
        "seed": 7,
        "pack_version": "1",
        "max_tasks_per_template": 4,
    },
    "outputs": dict.fromkeys(
        ("write_task_results", "cache_candidate_responses", "cache_tool_results"), False
    ),
}
UNPINNED = {"source": "vllm", "model": "wren", "revision": None}
MANIFEST_DIGEST = "bfcl-weight-manifest-v1:" + "a" * 64


def gold_suite(tmp_path):
    """A gold publication, and as much of its pack as loading reads."""
    publication(tmp_path, gold_eligible=True)
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/manifest.yaml").write_text("pack_id: conversations\nversion: 1\n")
    (tmp_path / "pack/backend.py").touch()
    (tmp_path / "pack/endpoint.yaml").touch()
    return tmp_path


def load(folder, **changes):
    return load_eval_config(write_config(folder, **changes))


def refusal(folder, **changes):
    with pytest.raises(ConfigError) as caught:
        load(folder, **changes)
    return caught.value


def found(folder, **changes):
    return [(each.field, each.code) for each in refusal(folder, **changes).violations]


def nested(field, value):
    """The changes that set one dotted field; ``candidate`` is the only candidate."""
    for key in reversed(field.split(".")):
        value = {key: value}
    return {"candidates": [candidate(**value["candidate"])]} if "candidate" in value else value


def shown(field):
    return field.replace("candidate.", "candidates[0].")


def one(**changes):
    return {"candidates": [candidate(**changes)]}
