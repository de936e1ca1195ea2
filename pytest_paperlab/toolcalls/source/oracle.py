"""Whether the configured oracle is the one that the benchmark was built with."""

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.manifest import Manifest, PackRecord, parse
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.config.sections import SourceOracle
from pytest_paperlab.toolcalls.packs.pack import Pack, load_pack
from pytest_paperlab.toolcalls.source.refusals import (
    MANIFEST_INVALID,
    PACK_DRIFT,
    RESOURCE_MISMATCH,
    refusal,
    refusing,
    require_as_loaded,
)


def verify_pack(config: EvalConfig, oracle: SourceOracle, manifest: Manifest, probe: bool) -> Pack:
    for path in (oracle.pack_manifest, oracle.resource):
        require_as_loaded(config, path, PACK_DRIFT)
    with refusing(MANIFEST_INVALID):
        recorded = parse(PackRecord, manifest.pack, config.source_run_manifest, "pack")
    try:
        pack = load_pack(oracle.pack_manifest)
    except PaperlabError as error:
        raise PaperlabError(str(error), error.code or RESOURCE_MISMATCH) from None
    if (pack.pack_id, pack.version) != (recorded.pack_id, recorded.version):
        raise refusal(f"the pack is not {recorded.pack_id} {recorded.version}", RESOURCE_MISMATCH)
    selected = pack.backend_path if oracle.kind == "python" else pack.endpoint_path
    if selected != oracle.resource:
        raise refusal(f"the pack does not select {oracle.resource}", RESOURCE_MISMATCH)
    if pack.content_hash != recorded.content_hash:
        changed = _changed_files(pack, manifest.pack.get("files"))
        raise refusal(f"{pack.root} changed after the benchmark was built{changed}", PACK_DRIFT)
    executable = config.eval.measurement != "trace"
    if executable:
        pack.check_self_contained()
    if pack.endpoint is not None:
        stated = (manifest.oracle.endpoint_metadata or {}).items()
        if pack.endpoint.identity != {key: value for key, value in stated if value is not None}:
            raise refusal("the pack pins another endpoint than the source's", RESOURCE_MISMATCH)
    elif probe:
        _probe(pack, config.limits.tool_timeout_s)
    elif executable:
        problem = "an executable run needs its Python backend probed first"
        raise refusal(problem, RESOURCE_MISMATCH, "set probe_oracle to true")
    return pack


def _changed_files(pack: Pack, recorded: object) -> str:
    if not isinstance(recorded, dict):
        return ""
    names = sorted(n for n in pack.files | recorded if pack.files.get(n) != recorded.get(n))
    return f" ({', '.join(name.removeprefix('tree/') for name in names[:5])})" if names else ""


def _probe(pack: Pack, timeout_s: float) -> None:
    from pytest_paperlab.toolcalls.packs.oracle import probe_backend

    try:
        probe_backend(pack, timeout_s)
    except PaperlabError as error:
        raise PaperlabError(str(error), RESOURCE_MISMATCH) from None
