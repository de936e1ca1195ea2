"""Which models saw or wrote which published rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pytest_paperlab.toolcalls.benchmark.manifest import ROLES, Manifest, Role, RoleIdentity
from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.identity import Claim
from pytest_paperlab.toolcalls.source.refusals import EXPOSURE_INVALID, refusal


@dataclass(frozen=True)
class Exposure:
    role: str
    scope: str
    claim: Claim
    task_ids: frozenset[str]

    def summary(self) -> dict[str, Any]:
        return {
            "role": self.role,
            "scope": self.scope,
            "model": asdict(self.claim),
            "task_count": len(self.task_ids),
        }


def generation_exposures(manifest: Manifest, tasks: Sequence[Task]) -> list[Exposure]:
    """An account that leaves a row unexplained is refused: it would clear every candidate."""
    _require(manifest.models.keys() == set(ROLES), f"models must name exactly {', '.join(ROLES)}")
    claims = {name: _claim(role) for name, role in manifest.models.items() if role.enabled}
    for name, claim in claims.items():
        _require(claim.names_a_model, f"the {name} role is enabled but names no model")

    profiled = [task for task in tasks if task.metadata["profile_hash"]]
    declared = manifest.profile_influenced_surface
    agrees = not isinstance(declared, bool) or declared == bool(profiled)
    _require(agrees, "profile_influenced_surface disagrees with the rows")
    _require("profile" in claims or not profiled, "rows have a profile, but that role is disabled")

    paraphrased = [task for task in tasks if task.paraphrase_model_canonical]
    label = claims["paraphrase"].label if "paraphrase" in claims else None
    for author in {task.paraphrase_model_canonical or "" for task in paraphrased}:
        known = "paraphrase" in claims and label in (None, author.strip().casefold())
        _require(known, f"rows were paraphrased by {author!r}, which is not an enabled role")

    judging = manifest.surface_quality_validation
    judged = [] if isinstance(judging, dict) and judging.get("enabled") is False else tasks
    covered = {
        "profile": ("profile_shaped_rows", profiled),
        "paraphrase": ("paraphrased_rows", paraphrased),
        "surface_judge": ("all_published_rows", judged),
    }
    return [
        Exposure(name, scope, claims[name], frozenset(task.task_id for task in rows))
        for name, (scope, rows) in covered.items()
        if name in claims and rows
    ]


def _claim(role: Role) -> Claim:
    identity = role.model_identity or RoleIdentity()
    return Claim.of(
        provider=role.provider,
        served_model=identity.model,
        label=role.canonical_id,
        **identity.model_dump(),
    )


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise refusal(f"the run manifest's account of models fails: {problem}", EXPOSURE_INVALID)
