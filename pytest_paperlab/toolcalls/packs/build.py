"""From a pack to a published benchmark."""

import itertools
from collections import Counter
from pathlib import Path

import yaml

from pytest_paperlab.config.document import read_document
from pytest_paperlab.config.violations import Violation
from pytest_paperlab.engine.jobs import Job
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import write_text
from pytest_paperlab.text import counted
from pytest_paperlab.toolcalls.benchmark.publish import publish
from pytest_paperlab.toolcalls.benchmark.task import Json, Task
from pytest_paperlab.toolcalls.config.sections import HeldOutEval
from pytest_paperlab.toolcalls.packs.binding import BoundTask, bind, unreserved
from pytest_paperlab.toolcalls.packs.conversation import pack_language, system_prompt
from pytest_paperlab.toolcalls.packs.failures import OracleFailure
from pytest_paperlab.toolcalls.packs.fingerprint import CONTRACT
from pytest_paperlab.toolcalls.packs.held_out import held_out_settings, private_tasks
from pytest_paperlab.toolcalls.packs.leaks import refuse_leaks
from pytest_paperlab.toolcalls.packs.manifest import BUILDING
from pytest_paperlab.toolcalls.packs.oracle import Oracle, open_oracle, parse_clock
from pytest_paperlab.toolcalls.packs.pack import Pack, load_pack
from pytest_paperlab.toolcalls.packs.replay import Style, build_rows
from pytest_paperlab.toolcalls.packs.templates import Template

HELD_OUT_BLOCK_NAME = "held_out_eval.yaml"

_USUAL_TASKS_PER_CATEGORY = 20
_PRIVATE_TASKS_PER_TEMPLATE = 5
_TOOL_TIMEOUT_S = 10.0


def pack_to_build(folder: Path) -> Pack:
    return load_pack(folder / "manifest.yaml", BUILDING)


def build_from_pack(
    source: Pack | Path, out: Path, *, seed: int = 0, tasks_per_category: int | None = None
) -> Path:
    """Publish in the folder ``out``, and return the run manifest's path.

    The same pack and arguments give the same bytes. Without ``tasks_per_category``, a category
    gets up to 20 tasks, and at least one of each template.
    """
    pack = source if isinstance(source, Pack) else pack_to_build(source)
    try:
        clock = parse_clock(pack.manifest.clock).isoformat()
    except PaperlabError as error:
        violation = Violation(str(error), at=("clock",))
        raise read_document(pack.paths["manifest"]).error([violation]) from None
    rows = Job(_replayed(pack, public_tasks(pack, seed, tasks_per_category), clock)).result()
    pack.check_unchanged()
    oracle = held_out = None
    if pack.endpoint:
        oracle = {"kind": "endpoint", "endpoint_metadata": pack.endpoint.identity}
    if pack.held_out:
        held_out = {
            "source": pack.manifest.held_out,
            "evaluated": True,
            "rows_scanned": len(rows),
            "rows_hit": 0,
            "policy": pack.held_out.summary(pack.manifest.held_out),
        }
    return publish(
        rows,
        out,
        pack={
            "pack_id": pack.pack_id,
            "version": pack.version,
            "content_hash": pack.content_hash,
            "files": pack.files,
            "fingerprint_contract": CONTRACT,
        },
        oracle=oracle,
        held_out=held_out,
        oracle_clock=clock,
        settings={"seed": seed, "tasks_per_category": tasks_per_category},
    )


def write_held_out_block(pack: Pack, folder: Path) -> Path | None:
    """Write what turns a scoring config into a held-out one, if the pack reserves anything."""
    if (block := _held_out_block(pack)) is None:
        return None
    sections = {
        "eval": {"mode": ["held_out_eval"]},
        "held_out_eval": block,
        "outputs": {
            "output_dir": "results-held-out",
            "write_task_results": False,
            "write_eval_manifest": True,
            "cache_candidate_responses": False,
            "cache_tool_results": False,
        },
    }
    note = (
        "# For a held-out run, put these sections in a copy of the scoring config.\n"
        "# This file names the reserved rows: keep it as private as the pack.\n"
    )
    path = folder / HELD_OUT_BLOCK_NAME
    write_text(path, note + yaml.safe_dump(sections, sort_keys=False, allow_unicode=True))
    return path


def public_tasks(pack: Pack, seed: int, tasks_per_category: int | None) -> list[BoundTask]:
    categories: dict[str, list[Template]] = {}
    for template in pack.templates.values():
        categories.setdefault(template.category or template.template_id, []).append(template)
    tasks = [
        task
        for name, templates in categories.items()
        for task in _category_tasks(pack, name, templates, seed, tasks_per_category)
    ]
    if not tasks:
        raise PaperlabError(f"{pack.paths['held_out']} leaves no public task; reserve less")
    times = Counter(task.task_id for task in tasks)
    for task in tasks:
        if times[task.task_id] > 1:
            problem = Violation("gives the same task twice", "remove a repeated value", ("slots",))
            raise pack.template_error(task.template, problem)
    return tasks


def _category_tasks(
    pack: Pack, name: str, templates: list[Template], seed: int, asked: int | None
) -> list[BoundTask]:
    reserved = pack.held_out.templates if pack.held_out else ()
    public = [template for template in templates if template.template_id not in reserved]
    budget = max(_USUAL_TASKS_PER_CATEGORY, len(public)) if asked is None else asked
    if budget < len(public):
        raise PaperlabError(
            f"the category {name} has {len(public)} templates, and each needs a task; "
            f"raise --tasks-per-category to {len(public)} or more"
        )
    allowed, touched = unreserved(pack), len(public) < len(templates)
    bound = []
    for template in public:
        sources = [pack.source(draw) for _, draw in template.draws()]
        bound.append(bind(pack, template, budget, seed, allowed))
        if not bound[-1] and all(map(allowed, sources)):
            problem = Violation("no correction changes a value", "give its source another value")
            raise pack.template_error(template, problem)
        touched |= any(len(allowed(source)) < len(source.values) for source in sources)
    rotation = (task for tasks in itertools.zip_longest(*bound) for task in tasks if task)
    tasks = list(itertools.islice(rotation, budget))
    if asked and public and touched and len(tasks) < asked:
        raise PaperlabError(
            f"without what the held-out policy reserves, the category {name} has only "
            f"{counted(len(tasks), 'task')}; lower --tasks-per-category, or leave it out"
        )
    return tasks


async def _replayed(pack: Pack, tasks: list[BoundTask], clock: str) -> list[Task]:
    attested = pack.endpoint is None or pack.endpoint.attestation is not None
    gold = attested and all(template.success_assertions for template in pack.templates.values())
    style = Style(
        system_prompt=system_prompt(pack),
        language=pack_language(pack),
        tier="gold" if gold else "silver",
        gold_eligible=gold,
        expt_name=pack.pack_id,
        private=False,
    )
    async with open_oracle(pack, clock=clock, tool_timeout_s=_TOOL_TIMEOUT_S) as oracle:
        await _check_tools(oracle)
        rows = await build_rows(oracle, tasks, style)
        await refuse_leaks(oracle, tasks, rows)
        # A fault in the private slice is found now, while the pack can still be changed.
        if block := _held_out_block(pack):
            await private_tasks(pack, HeldOutEval(**block), oracle, published=rows[0])
    return rows


async def _check_tools(oracle: Oracle) -> None:
    pack = oracle.pack
    resource = pack.backend_path or pack.endpoint_path
    try:
        listed = await oracle.tool_names()
    except OracleFailure as failure:
        raise PaperlabError(f"{resource}: {failure}") from None
    names = set(map(str, listed)) if isinstance(listed, list) else set()
    if differing := sorted(names ^ set(pack.tools)):
        raise PaperlabError(
            f"{resource} should list the tools of {pack.paths['tools'].name}, "
            f"but they differ in {', '.join(differing)}"
        )


def _held_out_block(pack: Pack) -> Json | None:
    policy = pack.held_out
    if policy is None or not (policy.fixture_refs or policy.templates):
        return None
    return held_out_settings(pack, policy) | {"max_tasks_per_template": _PRIVATE_TASKS_PER_TEMPLATE}
