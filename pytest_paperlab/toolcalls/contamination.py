"""The contamination gate: which tasks each candidate may be scored on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pytest_paperlab.canonical import json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import counted
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.identity import Claim, Verdict, compare

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.source import VerifiedSource
    from pytest_paperlab.toolcalls.source.exposures import Exposure


@dataclass(frozen=True)
class Collision:
    """A candidate that is, or cannot be told from, a model that had a hand in the benchmark."""

    alias: str
    exposure: "Exposure"
    verdict: Verdict

    def __str__(self) -> str:
        relation = "is" if self.verdict == "match" else "cannot be told from"
        claim, rows = self.exposure.claim, counted(len(self.exposure.task_ids), "row")
        name = claim.label or claim.model or claim.weights_digest
        return f"{self.alias} {relation} the {self.exposure.role} model ({name}) of {rows}"


@dataclass(frozen=True, kw_only=True)
class Plan:
    config: EvalConfig
    source_identity: str
    #: By alias, in alias order: the tasks to score, in publication order.
    task_ids: dict[str, list[str]]
    #: The tasks that every candidate may answer.
    common_task_ids: list[str]
    #: By alias: the tasks that its exposures cost it.
    excluded: dict[str, list[str]]
    collisions: list[Collision]

    @property
    def reasons(self) -> list[str]:
        """What the gate adds to the config's ``non_publication_reasons``."""
        reasons = []
        for alias in self.task_ids:
            verdicts = {each.verdict for each in self.collisions if each.alias == alias}
            if "unknown" in verdicts:
                reasons.append(f"contamination.unresolved:{alias}")
            if "match" in verdicts:
                outcome = "excluded_rows" if self.excluded[alias] else "exposed"
                reasons.append(f"contamination.{outcome}:{alias}")
        return reasons

    @property
    def violations(self) -> int:
        """How many scored pairs of a candidate and a task have a definite collision."""
        return sum(
            len(_exposed_ids(self.collisions, alias).intersection(ids))
            for alias, ids in self.task_ids.items()
        )

    @property
    def comparison_set(self) -> dict[str, Any]:
        return {
            "policy": self.config.contamination.comparison_set,
            **_summary(self.common_task_ids),
        }

    @cached_property
    def identity(self) -> str:
        return json_hash(self._findings())

    def report(self) -> dict[str, Any]:
        return self._findings() | {"plan_identity": self.identity}

    def _findings(self) -> dict[str, Any]:
        return {
            "schema_version": "1.0",
            "eval_config_hash": self.config.eval_config_hash,
            "source_verification_identity": self.source_identity,
            "policy": self.config.contamination.model_dump(),
            "comparison_set": self.comparison_set,
            "candidates": [
                {"alias": alias, **_summary(ids), "excluded_task_ids": self.excluded[alias]}
                for alias, ids in self.task_ids.items()
            ],
            "collisions": [
                {"alias": each.alias, "verdict": each.verdict, **each.exposure.summary()}
                for each in self.collisions
            ],
            "contamination_violations": self.violations,
            "non_publication_reasons": self.reasons,
        }


def plan_tasks(config: EvalConfig, source: "VerifiedSource") -> Plan:
    """Raises PaperlabError if the policy refuses the run."""
    policy = config.contamination
    claims = {candidate.alias: Claim.of_candidate(candidate) for candidate in config.candidates}
    aliases = sorted(claims)
    collisions = [
        Collision(alias, exposure, verdict)
        for alias in aliases
        for exposure in source.exposures
        if (verdict := compare(claims[alias], exposure.claim)) != "different"
    ]
    if policy.enforce and policy.on_violation == "fail_run":
        _refuse(
            (each for each in collisions if each.verdict == "match"),
            "remove that candidate, or debug with contamination.on_violation: exclude_row",
            "eval_contamination_candidate_exposed",
        )
    if config.publication.requested:
        _refuse(
            (each for each in collisions if each.verdict == "unknown"),
            "pin both models with a revision or a digest, or set publication.requested to false",
            "eval_contamination_unresolved",
        )
    excluding = policy.enforce and policy.on_violation == "exclude_row"
    dropped = {alias: _exposed_ids(collisions if excluding else (), alias) for alias in aliases}
    ids = source.task_ids
    common = _without(ids, frozenset().union(*dropped.values()))
    if not common:
        _refuse(
            (each for each in collisions if each.verdict == "match"),
            "no task is left that all candidates may answer, so remove an exposed candidate",
            "eval_contamination_empty_task_set",
        )
    shared = policy.comparison_set == "common_intersection"
    return Plan(
        config=config,
        source_identity=source.identity,
        task_ids={alias: common if shared else _without(ids, dropped[alias]) for alias in aliases},
        common_task_ids=common,
        excluded={alias: [each for each in ids if each in dropped[alias]] for alias in aliases},
        collisions=collisions,
    )


def _refuse(collisions: Iterable[Collision], remedy: str, code: str) -> None:
    if found := "; ".join(map(str, collisions)):
        raise PaperlabError(f"{found}; {remedy}", code)


def _exposed_ids(collisions: Iterable[Collision], alias: str) -> frozenset[str]:
    matches = (each for each in collisions if each.alias == alias and each.verdict == "match")
    return frozenset().union(*(each.exposure.task_ids for each in matches))


def _without(ids: list[str], dropped: frozenset[str]) -> list[str]:
    return [task_id for task_id in ids if task_id not in dropped]


def _summary(ids: list[str]) -> dict[str, Any]:
    return {"task_count": len(ids), "task_ids_hash": json_hash(ids)}
