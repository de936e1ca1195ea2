"""``candidate_io_cache.jsonl``: every request that was answered, with its reply."""

from collections.abc import Iterator, Sequence

from pytest_paperlab.canonical import bytes_hash, json_bytes
from pytest_paperlab.inference.messages import Reply, Request
from pytest_paperlab.inference.reply_log import key_maker
from pytest_paperlab.toolcalls.artifacts.cache_file import VERSION, CacheFile, record_of, sealed
from pytest_paperlab.toolcalls.artifacts.folder import IO_CACHE_NAME
from pytest_paperlab.toolcalls.benchmark.task import Json, Task
from pytest_paperlab.toolcalls.config import Candidate
from pytest_paperlab.toolcalls.episodes.answers import Answer
from pytest_paperlab.toolcalls.episodes.episode import Exchange
from pytest_paperlab.toolcalls.episodes.route import (
    CandidateBackend,
    model_of,
    reply_holding,
    request_tag,
)
from pytest_paperlab.toolcalls.json_form import blanks, encoded, form

IO_CACHE = CacheFile(IO_CACHE_NAME, "request_hash", "eval_candidate_cache", "replies")

_KEY = blanks("request_hash")
# Only the attempt that was answered is kept.
_ATTEMPT = {"attempt_index": 0, "retryable": False, "http_status": 200} | blanks(
    "observed_at", "status", "latency_s", "raw_response_hash"
)
_OUTCOME = {"schema_version": VERSION, "attempts": [_ATTEMPT]} | _KEY | blanks("status", "response")
_ATTEMPT_FORM = form(
    record_of("attempt", {"attempt": _ATTEMPT | blanks("raw_response")}, attempt_index=0, **_KEY)
)
_COMPLETION_FORM = form(record_of("completion", {"outcome": _OUTCOME}, attempt_index=None, **_KEY))


class IoRecords:
    """One candidate's exchanges as records, and back."""

    def __init__(self, candidate: Candidate) -> None:
        self._alias = candidate.alias
        self._backend = CandidateBackend(candidate)
        self._key_of = key_maker(model_of(candidate), self._backend.endpoint)
        self._route = {
            "schema_version": VERSION,
            "candidate_alias": candidate.alias,
            "canonical_model_identity": candidate.canonical_id,
            "provider": candidate.provider,
            "provider_api_version": candidate.provider_api_version,
            "base_url": candidate.api.base_url,
            "model": candidate.model,
        }
        identity = self._route | blanks("request_id", "task_id", "turn_index", "body")
        request = {"request": identity | _KEY | blanks("request_body_hash")}
        self._identity_form = form(identity)
        self._request_form = form(record_of("request", request, attempt_index=None, **_KEY))

    def request_id(self, task: Task, exchange: Exchange) -> str:
        return f"{self._alias}:{request_tag(task.task_id, exchange.turn, exchange.is_repair)}"

    def lines(self, task: Task, exchange: Exchange) -> Iterator[bytes]:
        reply, body = exchange.reply, self._backend.encode(Request(exchange.messages, task.tools))
        raw_hash = bytes_hash(json_bytes(reply.raw or ""))
        answer = exchange.answer
        parts = {
            b"request_id": encoded(self.request_id(task, exchange)),
            b"task_id": encoded(task.task_id),
            b"turn_index": b"%d" % exchange.turn,
            b"body": body,
            b"request_body_hash": encoded(bytes_hash(body)),
            b"observed_at": encoded(reply.observed_at),
            b"latency_s": encoded(reply.latency_s),
            b"status": encoded("completed" if answer else "malformed_response"),
            b"raw_response": encoded(reply.raw),
            b"raw_response_hash": encoded(raw_hash),
            b"response": encoded(answer and _response(answer, raw_hash)),
        }
        parts[b"request_hash"] = encoded(bytes_hash(self._identity_form % parts))
        for each in (self._request_form, _ATTEMPT_FORM, _COMPLETION_FORM):
            yield sealed(each % parts)

    def log_entry(self, group: Sequence[Json]) -> tuple[str, Reply] | None:
        """The reply log's key and reply; None if the candidate would not send this request now."""
        request = group[0]["payload"]["request"]
        messages, tools = request["body"]["messages"], request["body"]["tools"]
        wanted = self._route | {
            "body": {**self._backend.body, "messages": messages, "tools": tools}
        }
        attempt = group[-2]["payload"]["attempt"]
        if request | wanted != request or attempt.get("raw_response") is None:
            return None
        reply = reply_holding(attempt["raw_response"])
        reply.latency_s, reply.observed_at = float(attempt["latency_s"]), attempt["observed_at"]
        tag = request["request_id"].removeprefix(f"{self._alias}:")
        return self._key_of(Request(messages, tools, tag)), reply


def _response(answer: Answer, raw_hash: str) -> Json:
    return {
        "schema_version": VERSION,
        "assistant_content": answer.content,
        "finish_reason": answer.finish_reason,
        "usage": answer.usage,
        "selected_attempt": 0,
        "raw_response_hash": raw_hash,
        "tool_calls": [
            {
                "index": index,
                "id": call.id,
                "type": call.type,
                "function_name": call.name,
                "raw_arguments": call.raw_arguments,
                "parsed_arguments": call.arguments,
                "arguments_status": call.status,
            }
            for index, call in enumerate(answer.calls)
        ],
    }
