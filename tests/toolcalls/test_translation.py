"""Only the wording of a translation may differ, and its translator counts as exposed."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pytest_paperlab
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.task import make_task
from pytest_paperlab.toolcalls.config import load_eval_config
from pytest_paperlab.toolcalls.contamination import plan_tasks
from pytest_paperlab.toolcalls.source import verify_source
from pytest_paperlab.toolcalls.translation.units import Masker

from support.benchmarks import KEY_VARIABLE, call_turn, candidate, say, write_config
from support.server import completion
from support.translation import (
    FORWARD,
    MASKED,
    ORIGINAL,
    P0,
    P1,
    P2,
    TRANSLATED,
    translated_task,
    write_translation,
)

OTHER = "sha256:" + "0" * 64


def config_for(path, **changes):
    return write_config(path.parent.parent, translation_manifest=str(path), **changes)


def refused(match):
    code = "eval_source_translation_lineage_invalid"
    return pytest.raises(PaperlabError, match=match, check=lambda error: error.code == code)


def verify(path):
    return verify_source(load_eval_config(config_for(path)))


def test_the_translated_table_is_the_one_scored(tmp_path, server, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "none")
    path = write_translation(tmp_path)
    source = verify(path)
    assert (source.tasks, source.original_tasks) == ([translated_task()], [ORIGINAL])

    server.answer = lambda request: completion(ORIGINAL.messages[len(request.body["messages"])])
    result = pytest_paperlab.run(config_for(path, candidates=[candidate(url=server.url)]))
    assert result.models["wren"].scores["task_success_rate"].value == 1
    assert server.requests[0].prompt == TRANSLATED[1]


def test_the_translator_is_exposed_to_every_row(tmp_path):
    path = config_for(write_translation(tmp_path), candidates=[candidate("linguist")])
    config = load_eval_config(path)
    with pytest.raises(PaperlabError, match="linguist is the translator model"):
        plan_tasks(config, verify_source(config))


def policy(**changes):
    return {"localization_validation": changes}


def evidence(table, column, index, value, values):
    return {"tables": {table: {column: [*values[:index], value, *values[index + 1 :]]}}}


def forward(index, text):
    """A changed translation, in the table that made it and the one that was given it."""
    made = evidence("translation_units", "translation", index, text, FORWARD)["tables"]
    given = evidence("backtranslation_units", "text", index, text, FORWARD)["tables"]
    return {"tables": made | given}


def task(**changes):
    return {"task": replace(translated_task(), **changes)}


def message(index, content):
    changed = translated_task()
    changed.messages[index]["content"] = content
    return {"task": changed}


def other_schema():
    changed = translated_task()
    changed.tools[0]["function"]["parameters"]["required"].pop()
    return {"task": changed}


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"translation_id": OTHER}, "not its own hash"),
        ({"translation_contract": "other/1.0"}, "translation_contract"),
        ({"source_benchmark_content_hash": OTHER}, "another table"),
        ({"source_oracle_pack": {"version": "2"}}, "another oracle pack"),
        ({"task_ids_hash": OTHER}, "other tasks"),
        ({"source_language": "de"}, "declares de for rows in 'en'"),
        ({"language": "russian"}, "language"),
        ({"benchmark": {"file": "../benchmark/benchmark.parquet"}}, "no folder"),
        ({"benchmark": {"content_hash": OTHER}}, "not the table that it declares"),
        ({"benchmark": {"rows": 2}}, "row count"),
        ({"model": {"revision": "main"}}, "immutable revision"),
        ({"contamination": {"model_canonical_id": "other"}}, "every row to its translator"),
        ({"field_policy": {"preserved_fields": ["tools"]}}, "fields of its contract"),
        ({"field_policy": {"field_paths_hash": OTHER}}, "does not describe"),
        ({"protected_tokens": {"occurrences": 3}}, "miscounted"),
        ({"quality": {"row_filtering": True}}, "row_filtering"),
        ({"quality": {"metrics": [{"type": "ter", "threshold": 1}] * 2}}, "each type once"),
        ({"quality": {"metrics": [{"type": "chrf", "threshold": 51}]}}, "does not follow"),
        ({"quality": {"metrics": [{"type": "sacrebleu", "threshold": 1}]}}, "lacks a score_"),
        ({"artifacts": {"quality_metrics": {"rows": 4}}}, "one row for each unit"),
        ({"artifacts": {"quality_metrics": {"file": "q.parquet"}}}, "another file"),
        ({"artifacts": {"translation_units": {"content_hash": OTHER}}}, "not the table"),
        (policy(changed_fraction=1), "changed_fraction is miscounted"),
        (policy(minimum_changed_fraction=0.9), "too few texts differ"),
        (policy(forbidden_patterns=["ГОТОВО"]), "forbidden pattern"),
        (policy(forbidden_patterns=["("]), "regular expression"),
        (policy(required_script="greek"), "no text is in greek"),
        (forward(1, f"Ящик {P1} {P0}."), "protected value"),
        (forward(1, f"Ящик {P0} {P1} {P2}."), "protected value"),
        (forward(2, "Готово. "), "deterministic_fixes"),
        (forward(2, "Готовыи\u0306"), "deterministic_fixes"),
        (forward(2, ""), "is empty"),
        (evidence("translation_units", "text", 0, "Other.", MASKED), "another text"),
        (evidence("backtranslation_units", "translation", 3, "it", MASKED), "protected value"),
        (evidence("quality_metrics", "source_text", 0, "Other.", MASKED), "another source_text"),
        ({"tables": {"quality_metrics": {"translation_id": ["a"] * 5}}}, "each unit once"),
        ({"tables": {"translation_units": {"note": [1] * 5}}}, "other columns"),
        ({"tables": {"translation_units": {"target_language_code": ["uk"] * 5}}}, "language_code"),
        ({"tables": {"quality_metrics": {"is_quality_metric_passed": [True] * 5}}}, "not follow"),
        (message(1, "Придержи ящик K-2 на 3 days."), "not those in its evidence"),
        (message(3, '{"held":false}'), "more than words"),
        (task(category="easy"), "changes the category"),
        (task(metadata=ORIGINAL.metadata), "declares ru for rows in 'en'"),
        (other_schema(), "changes the tools"),
    ],
)
def test_a_translation_that_breaks_its_contract(tmp_path, changes, problem):
    with refused(problem):
        verify(write_translation(tmp_path, **changes))


def test_a_translation_may_not_change_once_loaded(tmp_path):
    config = load_eval_config(config_for(write_translation(tmp_path)))
    source = verify_source(config)
    write_translation(tmp_path, source_language="en")
    with refused("after the config was loaded"):
        verify_source(config)
    with pytest.raises(PaperlabError, match="after it was verified"):
        source.check_unchanged()


def user_unit(text, arguments, parameters):
    tool = {"type": "function", "function": {"name": "tool", "parameters": parameters}}
    messages = [say("user", text), *call_turn(("tool", arguments, {}))]
    return next(Masker(False).units(make_task(messages, [tool], task_id="id", pack_version="v")))


def test_what_a_schema_protects():
    kind = {"anyOf": [{"enum": ["red", None]}, {"items": {"const": 2.5, "description": "note"}}]}
    schema = {"$defs": {"Kind": kind}, "properties": {"size": {"default": True}}, "required": ["q"]}
    unit = user_unit("Kind red null 2.5 note size true q reddish call_0 type", {}, schema)
    assert unit.values == ["call_0", "Kind", "null", "size", "true", "2.5", "red", "q"]


@given(st.text("ab_-é ", min_size=1, max_size=12), st.text("ab_-é", min_size=1, max_size=3))
def test_masking_agrees_with_word_boundaries(text, token):
    left, right = (r"(?<!\w)" * (token[0] != "-"), r"(?!\w)" * (token[-1] != "-"))
    unit = user_unit(text, {"key": token}, {})
    assert re.sub(r"__BFCL_PROTECTED_\d+__", "#", unit.masked) == re.sub(
        left + token + right, "#", text
    )
    assert unit.unmask(unit.masked) == text
