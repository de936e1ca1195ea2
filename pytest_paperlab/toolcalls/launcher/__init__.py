"""Handing an evaluation to NeMo Evaluator Launcher."""

from pytest_paperlab.toolcalls.launcher.handover import hand_over

__all__ = ["hand_over"]
