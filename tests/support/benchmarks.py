"""Small publications, and scoring configs for them."""

import json

import yaml

from pytest_paperlab.toolcalls.benchmark.publish import publish
from pytest_paperlab.toolcalls.benchmark.task import make_task

KEY_VARIABLE = "CANDIDATE_API_KEY"
REVISION = "ab12" * 10

HOLD_CRATE = {
    "type": "function",
    "function": {
        "name": "hold_crate",
        "description": "Keep a crate in the depot.",
        "parameters": {
            "type": "object",
            "properties": {"crate_id": {"type": "string"}, "days": {"type": "integer"}},
            "required": ["crate_id", "days"],
        },
    },
}


def say(role, content):
    return {"role": role, "content": content}


def call_turn(*calls, first_id=0):
    """The assistant message and the tool messages for some (name, arguments, result)."""
    numbered = [(f"call_{first_id + index}", *call) for index, call in enumerate(calls)]
    wire = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for call_id, name, arguments, _ in numbered
    ]
    results = [
        {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)}
        for call_id, _, _, result in numbered
    ]
    return [{"role": "assistant", "content": None, "tool_calls": wire}, *results]


def crate_task(number=1, **labels):
    """Task ``t<number>``: one call that holds crate ``K-<number>`` for 3 days, then an answer."""
    messages = [
        say("system", "You run a depot."),
        say("user", f"Hold crate K-{number} for 3 days."),
        *call_turn(("hold_crate", {"crate_id": f"K-{number}", "days": 3}, {"held": True})),
        say("assistant", "It is on hold."),
    ]
    return make_task(messages, [HOLD_CRATE], **{"task_id": f"t{number}", **labels})


def publication(folder, tasks=3, **options):
    """Publish some tasks, or that many crate tasks, to ``folder/benchmark``."""
    if isinstance(tasks, int):
        tasks = [crate_task(number) for number in range(1, tasks + 1)]
    return publish(tasks, folder / "benchmark", **options)


def candidate(alias="wren", url="http://127.0.0.1:9/v1", **changes):
    """A candidate with pinned weights, served as the model ``alias``."""
    entry = {
        "alias": alias,
        "model": alias,
        "provider": "vllm",
        "provider_api_version": "v1",
        "api": {"base_url": url, "api_key_env": KEY_VARIABLE},
        "model_identity": {
            "source": "huggingface",
            "model": f"example/{alias}",
            "revision": REVISION,
            "weights_digest": None,
        },
        "inference": {
            "temperature": 0,
            "top_p": None,
            "max_tokens": 256,
            "seed": None,
            "tool_choice": "auto",
        },
    }
    return merged(entry, changes)


def scoring_config(**changes):
    """A publishable trace config that does not request publication; mappings are merged."""
    config = {
        "schema_version": "1.2",
        "config_status": "resolved",
        "source_run_manifest": "benchmark/run_manifest.json",
        "source_oracle": None,
        "translation_manifest": None,
        "eval": {"mode": ["trace"]},
        "scoring": {
            "contract": "contract.md",
            "argument_matching": "schema_then_canonical",
            "insert_declared_defaults": True,
            "respect_call_order": True,
            "respect_call_group": True,
            "allow_llm_repair": False,
            "task_success": "all_applicable_gates",
        },
        "limits": {
            "max_turns": 8,
            "tool_timeout_s": 10,
            "candidate_timeout_s": 30,
            "episode_timeout_s": 60,
            "max_parallel_tasks": 4,
            "max_retries": 0,
        },
        "candidates": [candidate()],
        "contamination": {
            "enforce": True,
            "on_violation": "fail_run",
            "comparison_set": "common_intersection",
        },
        "publication": {"requested": False, "require_same_task_ids": True},
        "outputs": {
            "output_dir": "results",
            "write_task_results": True,
            "write_eval_manifest": True,
            "cache_candidate_responses": True,
            "cache_tool_results": True,
        },
    }
    return merged(config, changes)


def write_config(folder, name="eval_config.yaml", **changes):
    """Write ``scoring_config(**changes)`` and its contract; publish 3 tasks if none are there."""
    if "source_run_manifest" not in changes and not (folder / "benchmark").exists():
        publication(folder)
    (folder / "contract.md").write_text("Calls are compared as typed JSON.\n")
    return write_yaml(folder / name, scoring_config(**changes))


def write_envelope(folder, name="eval.yaml", **keys):
    usual = {"family": "bfcl", "stage": "eval", "eval_config_path": "eval_config.yaml"}
    return write_yaml(folder / name, usual | keys)


def write_yaml(path, value):
    path.write_text(yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False), encoding="utf-8")
    return path


def edit_json(path, **changes):
    """Merge changes into a JSON file."""
    path.write_text(json.dumps(merged(json.loads(path.read_bytes()), changes)))


def merged(base, changes):
    """A copy of ``base`` with the changes at any depth; the value ``...`` removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is ...:
            del result[key]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result
