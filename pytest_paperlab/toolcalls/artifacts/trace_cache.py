"""``tool_trace_cache.jsonl``: whole executable episodes, which replay without model or oracle.

A saved episode is driven again on what the model and the oracle said, so there is one way to
score. One in which the infrastructure failed is never saved.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from pytest_paperlab.canonical import canonical_json, json_hash
from pytest_paperlab.inference.messages import Reply, Request
from pytest_paperlab.inference.prices import Price
from pytest_paperlab.toolcalls.artifacts.cache_file import VERSION, CacheFile, record_of, sealed
from pytest_paperlab.toolcalls.artifacts.folder import TRACE_CACHE_NAME
from pytest_paperlab.toolcalls.benchmark.task import Json, Task
from pytest_paperlab.toolcalls.config import Candidate
from pytest_paperlab.toolcalls.contamination import Plan
from pytest_paperlab.toolcalls.episodes.episode import Assertion, Episode, Execution
from pytest_paperlab.toolcalls.episodes.route import reply_holding
from pytest_paperlab.toolcalls.json_form import encoded

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.packs.executable import ExecutableTask

TRACE_CACHE = CacheFile(TRACE_CACHE_NAME, "trace_key", "eval_tool_trace_cache", "replies/episodes")


class TraceRecords:
    """One candidate's episodes as records, and back."""

    def __init__(self, candidate: Candidate, plan: Plan, oracle_identity: str | None) -> None:
        self._common = {
            "schema_version": VERSION,
            "executable_contract_version": "1.2",
            "candidate_alias": candidate.alias,
            "canonical_model_identity": candidate.canonical_id,
            "plan_identity": plan.identity,
            "eval_config_hash": plan.config.eval_config_hash,
            "scoring_policy_hash": plan.config.scoring_policy_hash,
            "source_verification_identity": plan.source_identity,
            "oracle_verification_identity": oracle_identity,
        }

    def log_key(self, task: Task) -> str:
        return _log_key(self._request(task))

    def lines(self, task: Task, saved: str) -> Iterator[bytes]:
        request = self._request(task)
        key = request["trace_key"]
        episode = request | json.loads(saved)
        episode["episode_hash"] = json_hash(episode)
        yield sealed(encoded(record_of("request", {"request": request}, trace_key=key)))
        yield sealed(encoded(record_of("completion", {"episode": episode}, trace_key=key)))

    def log_entry(self, group: Sequence[Json]) -> tuple[str, Reply] | None:
        """The episode log's key and entry; None for an episode of another evaluation."""
        request, episode = group[0]["payload"]["request"], group[-1]["payload"]["episode"]
        if request | self._common != request:
            return None
        own = {key: episode[key] for key in episode.keys() - request.keys() - {"episode_hash"}}
        ended_at = own["observed"][-1]["observed_at"]
        return _log_key(request), Reply(None, raw=canonical_json(own), observed_at=ended_at)

    def _request(self, task: Task) -> Json:
        request = self._common | {
            "task_id": task.task_id,
            "script_hash": json_hash([task.messages, task.tools]),
            "task_spec_hash": json_hash([task.template_id, task.seed, task.success_assertions]),
        }
        return request | {"trace_key": json_hash(request)}


def episode_text(episode: Episode) -> str:
    observed = [
        {
            "turn_index": each.turn,
            "is_repair": each.is_repair,
            "raw_response": each.reply.raw,
            "observed_at": each.reply.observed_at,
            "latency_s": each.reply.latency_s,
        }
        for each in episode.exchanges
    ]
    executions = [
        {
            "turn_index": asked.turn.index,
            "function_name": each.call.name,
            "parsed_arguments": each.call.arguments,
            "status": each.status,
            "state_commit": each.commit,
            "result": each.result,
        }
        for asked in episode.asked
        for each in asked.executions
    ]
    dependencies = [{"turn_index": turn, "status": status} for turn, status in episode.dependencies]
    return canonical_json(
        {
            "status": episode.status,
            "observed": observed,
            "executions": executions,
            "dependencies": dependencies,
            "final_state_hash": episode.final_state_hash,
            "assertions": [asdict(each) for each in episode.assertions],
        }
    )


class Playback:
    """Stands in for both candidate and oracle. Raises LookupError if the record runs out."""

    def __init__(self, task: "ExecutableTask", saved: str, price: Price | None) -> None:
        self.task = task
        self._price = price
        self._saved = json.loads(saved)
        self._observed = self._saved["observed"]
        self._executed = [e for e in self._saved["executions"] if e["status"] != "not_executed"]

    async def ask(self, request: Request) -> Reply:
        observed = self._observed.pop(0)
        reply = reply_holding(observed["raw_response"])
        reply.latency_s, reply.observed_at = observed["latency_s"], observed["observed_at"]
        reply.reused = True
        if self._price:
            reply.cost_usd = self._price.of_reply(reply)
        return reply

    async def reset(self, deadline: float) -> None:
        pass

    async def execute(self, execution: Execution, turn: int, deadline: float) -> None:
        saved = self._executed.pop(0)
        execution.status, execution.commit = saved["status"], saved["state_commit"]
        execution.result = saved["result"]

    async def finish(self, episode: Episode, deadline: float) -> None:
        episode.final_state_hash = self._saved["final_state_hash"]
        episode.assertions = [Assertion(**each) for each in self._saved["assertions"]]


def _log_key(request: Json) -> str:
    return str(request["trace_key"]).removeprefix("sha256:")
