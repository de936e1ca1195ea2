"""Where replies and episodes are saved as they arrive, and filling that from the artifacts.

The logs are what a run reads. The two cache artifacts are written from them at the end, and are
read back only if they are not the files that were written here: a colleague's, or a commit's.
"""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from pytest_paperlab.canonical import file_hash
from pytest_paperlab.files import file_stem, write_text
from pytest_paperlab.inference.messages import Reply, RequestFailed
from pytest_paperlab.inference.reply_log import CacheMode, ReplyLog
from pytest_paperlab.toolcalls.artifacts.cache_file import CacheFile
from pytest_paperlab.toolcalls.artifacts.folder import keep_copy
from pytest_paperlab.toolcalls.artifacts.io_cache import IO_CACHE, IoRecords
from pytest_paperlab.toolcalls.artifacts.trace_cache import TRACE_CACHE, TraceRecords
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.config import Candidate, EvalConfig
from pytest_paperlab.toolcalls.episodes.route import model_of
from pytest_paperlab.toolcalls.workload import Workload

#: A log's key and entry for one request's records; None to pass them over.
EntryOf = Callable[[Sequence[Json]], tuple[str, Reply] | None]


@dataclass(frozen=True)
class Saving:
    """Where something is logged as it arrives, and whether what is there may be used."""

    log: Path | None
    mode: CacheMode
    #: Whether it also goes into a cache artifact.
    exported: bool


def savings(
    folder: Path, config: EvalConfig, alias: str, override: CacheMode | None
) -> tuple[Saving, Saving]:
    """For a candidate's replies, and for its episodes. A held-out run logs nothing."""

    def saving(cache: CacheFile, flag: bool, applies: bool) -> Saving:
        if not applies or not (flag or override):
            return Saving(None, "refresh", exported=False)
        return Saving(_log_path(folder, cache, alias), override or "reuse", exported=flag)

    outputs, mode = config.outputs, config.eval.measurement
    return (
        saving(IO_CACHE, outputs.cache_candidate_responses, mode != "held_out_eval"),
        saving(TRACE_CACHE, outputs.cache_tool_results, mode == "executable"),
    )


async def log_artifacts(folder: Path, workload: Workload, override: CacheMode | None) -> None:
    """Put what the cache artifacts hold in the logs that this run uses."""
    candidates, oracle = workload.config.candidates, workload.source.oracle_identity
    replies, episodes = savings(folder, workload.config, candidates[0].alias, override)
    if replies.log:
        await _fill_logs(folder, IO_CACHE, [(c, IoRecords(c).log_entry) for c in candidates])
    if episodes.log:
        readers = [(c, TraceRecords(c, workload.plan, oracle).log_entry) for c in candidates]
        await _fill_logs(folder, TRACE_CACHE, readers)


def note_as_logged(folder: Path, cache: CacheFile) -> str:
    """Record that the logs hold all that is in this artifact; return its hash."""
    content_hash = file_hash(folder / cache.name)
    write_text(_note(folder, cache), content_hash)
    return content_hash


async def _fill_logs(
    folder: Path, cache: CacheFile, readers: Sequence[tuple[Candidate, EntryOf]]
) -> None:
    artifact, note = folder / cache.name, _note(folder, cache)
    if not artifact.exists():
        return
    paths = [_log_path(folder, cache, candidate.alias) for candidate, _ in readers]
    is_known = note.exists() and note.read_bytes() == file_hash(artifact).encode()
    if is_known and all(path.exists() for path in paths):
        return
    all_logged = True
    async with AsyncExitStack() as stack:
        by_alias = {}
        for (candidate, entry_of), path in zip(readers, paths, strict=True):
            log = ReplyLog(path, model_of(candidate).id, "reuse", "artifact")
            await stack.enter_async_context(log.opened())
            by_alias[candidate.alias] = log, entry_of
        for group in cache.groups(folder):
            try:
                alias = group[0]["payload"]["request"]["candidate_alias"]
                if alias in by_alias and (entry := by_alias[alias][1](group)):
                    _put_if_newer(by_alias[alias][0], *entry)
                else:
                    all_logged = False
            except (LookupError, TypeError, ValueError, AttributeError, RequestFailed):
                problem = f"the records of {group[0][cache.key]} are not in its format"
                raise cache.invalid(artifact, problem) from None
    if not (all_logged or is_known):
        # The run will replace the only file that has these replies.
        keep_copy(folder, cache.name)
    note_as_logged(folder, cache)


def _put_if_newer(log: ReplyLog, key: str, reply: Reply) -> None:
    """The log of an interrupted run is ahead of the artifact beside it."""
    logged = log.get(key)
    if logged is None or (logged.observed_at or "") < (reply.observed_at or ""):
        log.put(key, reply)


def _log_path(folder: Path, cache: CacheFile, alias: str) -> Path:
    return folder / cache.log_folder / f"{file_stem(alias)}.jsonl"


def _note(folder: Path, cache: CacheFile) -> Path:
    # Beside the locks, where git does not look: a note must never travel without its logs.
    return folder / cache.log_folder / ".locks" / f"{cache.name}.hash"
