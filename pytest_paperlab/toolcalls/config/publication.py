"""The settings that a publishable result locks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from pytest_paperlab.config.violations import Location

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.config.eval_config import EvalConfig

# In the order in which reasons are reported. Every candidate's weights must be pinned.
_LOCKED: dict[str, dict[str, str | bool]] = {
    "scoring": {
        "argument_matching": "schema_then_canonical",
        "respect_call_order": True,
        "respect_call_group": True,
        "allow_llm_repair": False,
        "task_success": "all_applicable_gates",
        "intermediate_text_matching": "structural",
    },
    "candidates": {},
    "contamination": {
        "enforce": True,
        "on_violation": "fail_run",
        "comparison_set": "common_intersection",
    },
    "outputs": {
        "write_task_results": True,
        "write_eval_manifest": True,
        "cache_candidate_responses": True,
        "cache_tool_results": True,
    },
}


class Weakened(NamedTuple):
    #: As listed in ``non_publication_reasons``.
    name: str
    at: Location
    remedy: str


def weakened_settings(config: "EvalConfig") -> Iterator[Weakened]:
    """Passes over the settings that a partly valid config lacks."""
    for section, settings in _LOCKED.items():
        if section == "candidates":
            yield from _unpinned(config)
        for key, locked in settings.items():
            if getattr(getattr(config, section, None), key, locked) != locked:
                remedy = f"set it to {str(locked).lower()}"
                yield Weakened(f"{section}.{key}", (section, key), remedy)


def _unpinned(config: "EvalConfig") -> Iterator[Weakened]:
    for index, candidate in enumerate(getattr(config, "candidates", ())):
        if not getattr(getattr(candidate, "model_identity", None), "pinned", True):
            name = f"candidates[{getattr(candidate, 'alias', index)}].model_identity"
            remedy = "pin the weights with a revision or a weights_digest"
            yield Weakened(name, ("candidates", index, "model_identity"), remedy)
