"""Small oracle packs for tests, and ways to run them."""

import asyncio
import json
from pathlib import Path
from textwrap import dedent

import yaml

from pytest_paperlab.toolcalls.benchmark.table import read_tasks
from pytest_paperlab.toolcalls.packs.build import build_from_pack
from pytest_paperlab.toolcalls.packs.oracle import open_oracle
from pytest_paperlab.toolcalls.packs.pack import load_pack

MARINA = Path(__file__).parents[2] / "example_suites" / "executable" / "pack"
CLOCK = "2026-01-02T03:04:05+01:00"

PORTS = [{"port_id": f"P{n}", "depth": n, "name": f"Port number {n}"} for n in range(1, 7)]
PARAMETERS = {
    "type": "object",
    "properties": {
        "port_id": {"type": "string"},
        "days": {"type": "integer", "maximum": 99},
        "tide": {"enum": ["low", "high"]},
    },
    "required": ["port_id"],
}
TOOLS = [
    {"function": {"name": "get_port", "parameters": PARAMETERS}},
    {
        "function": {"name": "dock_at", "description": "Dock.", "parameters": PARAMETERS},
        "x-mutates": True,
        "x-requires-confirmation": True,
    },
]
BACKEND = """
import json, os, pathlib, random, subprocess, sys, time

STATE = {"docked": []}

def list_tools():
    return ["get_port", "dock_at"]

def reset(*, ctx, fixtures=None):
    STATE["fixtures"] = fixtures

def get_state():
    return STATE

def call_tool(name, arguments, *, ctx):
    return globals()[name](ctx, **arguments)

def get_port(ctx, port_id, **rest):
    rows = [row for row in STATE["fixtures"]["ports"] if row["port_id"] == port_id]
    return {"ports": rows} if rows else {"error": {"code": "not_found"}}

def dock_at(ctx, **arguments):
    STATE["docked"].append(arguments)
    return {"docked": len(STATE["docked"])}
"""
ASSERTIONS = """
def fine(*, state, trace, task, ctx):
    pass
"""
CALL, DOCK, FINAL = (
    {"type": "tool_call", "tool": "get_port"},
    {"type": "tool_call", "tool": "dock_at"},
    {"type": "final_answer"},
)


def slot(source="ports.port_id", visible=True, **keys):
    return {"source": source, "visible_in_first_turn": visible, **keys}


def reply(after, text, **updates):
    return {"after": after, "content_template": {"en": text}, "slot_updates": updates}


def template(opening="Show {port_id}.", milestones=(CALL, FINAL), replies=(), **keys):
    return {
        "template_id": "t",
        "turn_policy": "single_turn",
        "slots": {"port_id": slot()},
        "user_turn_templates": {"en": opening},
        "assistant_milestones": list(milestones),
        "user_simulator_turns": list(replies),
        "success_assertions": ["fine"],
        **keys,
    }


def write_pack(
    folder, *templates, backend="", assertions="", ports=PORTS, held_out=None, files=(), **manifest
):
    """``backend`` and ``assertions`` are added to the usual code. Returns the folder."""
    texts = ("ask_for_slot", "ask_confirm", "decline", "final_answer")
    wording = {name: {"en": name} for name in texts} | {"ask_for_slot": {"en": "{slot_name}?"}}
    manifest = {"pack_id": "p", "version": "1", "assistant_turn_templates": wording, **manifest}
    contents = {
        "tools.json": json.dumps(TOOLS, indent=1),
        "fixtures.json": json.dumps({"ports": ports}),
        "task_templates.yaml": yaml.safe_dump(list(templates) or [template()], sort_keys=False),
        "backend.py": BACKEND + dedent(backend),
        "assertions.py": ASSERTIONS + dedent(assertions),
        "validation_cases.yaml": "[]",
    }
    if held_out:
        manifest["held_out"] = "held_out.yaml"
        contents["held_out.yaml"] = yaml.safe_dump({"version": "1", **held_out}, sort_keys=False)
    contents["manifest.yaml"] = yaml.safe_dump(manifest, sort_keys=False)
    for name, text in (contents | dict(files)).items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
    return folder


def make_pack(folder, *templates, **options):
    return load_pack(write_pack(folder, *templates, **options) / "manifest.yaml")


def built_rows(folder, out, **options):
    return read_tasks(build_from_pack(folder, out, **options).with_name("benchmark.parquet"))


def with_oracle(pack, use, timeout_s=20):
    async def run():
        async with open_oracle(pack, clock=CLOCK, tool_timeout_s=timeout_s) as oracle:
            return await use(oracle)

    return asyncio.run(run())


def with_session(pack, use, timeout_s=20, **options):
    """Run ``use`` on a session that has been reset."""

    async def run(oracle):
        async with oracle.session("task", 2**63 + 1, **options) as session:
            await session.reset()
            return await use(session)

    return with_oracle(pack, run, timeout_s)


async def one_call(oracle, name, full_fixtures=False, **arguments):
    async with oracle.session("task", 1, full_fixtures=full_fixtures) as session:
        await session.reset()
        return await session.call(name, arguments, 0)
