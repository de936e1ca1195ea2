"""A conforming Russian translation of one task, with its masks written out by hand."""

import copy
import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from pytest_paperlab.canonical import file_hash, json_hash
from pytest_paperlab.toolcalls.benchmark.table import write_tasks
from pytest_paperlab.toolcalls.benchmark.task import COLUMNS

from support.benchmarks import REVISION, crate_task, merged, publication

P0, P1, P2 = (f"__BFCL_PROTECTED_00000{number}__" for number in range(3))
ORIGINAL = crate_task(1, task_id="t~1", intent="hold_crate")

#: Path, original, masked, masked translation, translation. The longest value is numbered first.
UNITS = [
    (
        "messages/0/content",
        "You run a depot.",
        "You run a depot.",
        "Вы на складе.",
        "Вы на складе.",
    ),
    (
        "messages/1/content",
        "Hold crate K-1 for 3 days.",
        f"Hold crate {P1} for {P2} {P0}.",
        f"Придержи ящик {P1} на {P2} {P0}.",
        "Придержи ящик K-1 на 3 days.",
    ),
    ("messages/4/content", "It is on hold.", "It is on hold.", "Готово.", "Готово."),
    ("intent", "hold_crate", P0, P0, "hold_crate"),
    (
        "tools/0/function/description",
        "Keep a crate in the depot.",
        "Keep a crate in the depot.",
        "Оставить ящик.",
        "Оставить ящик.",
    ),
]
SHORT_PATHS, TEXTS, MASKED, FORWARD, TRANSLATED = map(list, zip(*UNITS, strict=True))
PATHS = [f"tasks/t~01/{path}" for path in SHORT_PATHS]


def translated_task():
    task = copy.deepcopy(ORIGINAL)
    for index, text in zip((0, 1, 4), TRANSLATED, strict=False):
        task.messages[index]["content"] = text
    task.tools[0]["function"]["description"] = TRANSLATED[-1]
    return replace(task, metadata=task.metadata | {"language": "ru-RU"})


def write_translation(folder, task=None, tables=None, **changes):
    """Publish the original and write its translation; ``tables`` changes the evidence."""
    source_path = publication(folder, [ORIGINAL])
    source, source_hash = json.loads(source_path.read_bytes()), file_hash(source_path)
    (out := folder / "ru/stage_cache").mkdir(parents=True, exist_ok=True)
    write_tasks([task or translated_task()], table := folder / "ru/benchmark.ru.parquet")
    artifacts = {}
    for name, columns in merged(_evidence(source_hash), tables or {}).items():
        pq.write_table(pa.table(columns), path := out / f"{name}.parquet")
        artifacts[name] = {"file": f"stage_cache/{path.name}", "rows": 5}
        artifacts[name]["content_hash"] = file_hash(path)
    ids_hash = json_hash([ORIGINAL.task_id])
    changing = {"messages", "intent", "metadata", "paraphrase_model", "paraphrase_model_canonical"}
    manifest = {
        "schema_version": "1.0",
        "translation_contract": "bfcl-translation/1.0",
        "source_run_id": source["run_id"],
        "source_run_manifest_content_hash": source_hash,
        "source_benchmark_content_hash": source["publication"]["published"]["content_hash"],
        "source_oracle_pack": source["pack"],
        "source_language": "en_US",
        "language": "ru",
        "benchmark": {"file": table.name, "rows": 1, "content_hash": file_hash(table)},
        "task_ids_hash": ids_hash,
        "model": {
            "provider": "vllm",
            "model": "linguist",
            "canonical_id": "linguist-1",
            "source": "huggingface",
            "revision": REVISION,
            "config_hash": json_hash({}),
        },
        "contamination": {
            "role": "translator",
            "scope": "all_translated_rows",
            "task_ids_hash": ids_hash,
            "task_count": 1,
            "model_canonical_id": "linguist-1",
        },
        "field_policy": {
            "flattening_contract": "bfcl-translation-fields/1.0",
            "unit_count": 5,
            "field_paths_hash": json_hash(PATHS),
            "localized_fields": [
                *("messages.system.content", "messages.user.content"),
                *("messages.assistant_without_tool_calls.content", "intent", "metadata.language"),
                "tools.function.description",
            ],
            "preserved_fields": [*sorted(set(COLUMNS) - changing), "messages", "metadata"],
        },
        "protected_tokens": {
            "contract": "bfcl-protected-tokens/1.0",
            "occurrences": 4,
            "fields_with_tokens": 2,
        },
        "quality": {
            "backtranslation": True,
            "row_filtering": False,
            "metrics": [{"type": "chrf", "threshold": 50}, {"type": "ter", "threshold": 30}],
        },
        "localization_validation": {
            "contract": "bfcl-localization-validation/1.0",
            "model_role": "translator",
            "executable_replay": "truth_projection_and_parquet_readback",
            "deterministic_fixes": {
                "line_endings": "lf",
                "trailing_whitespace": "removed",
                "unicode": "NFC",
            },
            "minimum_changed_fraction": 0.5,
            "changed_fraction": 0.8,
            "forbidden_patterns": ["as an ai", "protected"],
            "required_script": "cyrillic",
        },
        "artifacts": artifacts,
    }
    manifest = merged(manifest, changes)
    manifest.setdefault("translation_id", json_hash(manifest))
    (path := folder / "ru/translation_manifest.json").write_text(json.dumps(manifest))
    return path


def _evidence(source_hash):
    key = {"contract": "bfcl-translation-fields/1.0", "source_manifest": source_hash}
    ids = [json_hash(key | {"path": p, "text": t}) for p, t in zip(PATHS, TEXTS, strict=True)]
    units = {"translation_id": ids, "field_path": PATHS}

    def step(texts, translations, source, target):
        languages = {"source_language_code": [source] * 5, "target_language_code": [target] * 5}
        return units | languages | {"text": texts, "translation": translations}

    return {
        "translation_units": step(MASKED, FORWARD, "en-US", "ru"),
        "backtranslation_units": step(FORWARD, MASKED, "ru", "en-US"),
        "quality_metrics": {
            **units,
            "source_text": MASKED,
            "translation": FORWARD,
            "backtranslation": MASKED,
            "score_chrf": [100.0, 50.0, 49.0, 100.0, 100.0],
            "score_chrf_passed": [True, True, False, True, True],
            "score_ter": [0.0, 30.0, 0.0, 31.0, 0.0],
            "score_ter_passed": [True, True, True, False, True],
            "is_quality_metric_passed": [True, True, False, False, True],
        },
    }
