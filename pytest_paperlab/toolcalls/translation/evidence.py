"""Whether a translation's evidence tables bear out its manifest."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from pytest_paperlab.canonical import json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import one_line
from pytest_paperlab.toolcalls.translation.manifest import (
    FLATTENING_CONTRACT,
    SCRIPTS,
    Localization,
    TranslationManifest,
    primary_language,
)
from pytest_paperlab.toolcalls.translation.units import PLACEHOLDER, Unit

#: A table's columns, by name.
Columns = dict[str, list[Any]]

_UNIT_COLUMNS = {
    *("translation_id", "field_path", "text"),
    *("source_language_code", "target_language_code", "translation"),
}


def require(holds: object, problem: str) -> None:
    if not holds:
        raise PaperlabError(problem)


def verify_evidence(
    manifest: TranslationManifest,
    units: Sequence[Unit],
    tables: dict[str, Columns],
    source_hash: str,
) -> list[str]:
    """The forward translation of each unit, still masked."""
    policy, protected = manifest.field_policy, manifest.protected_tokens
    paths = [unit.path for unit in units]
    same_units = (policy.unit_count, policy.field_paths_hash) == (len(units), json_hash(paths))
    require(same_units, "field_policy does not describe the source's texts")
    counts = [len(unit.values) for unit in units]
    same_counts = (protected.occurrences, protected.fields_with_tokens)
    require(same_counts == (sum(counts), sum(map(bool, counts))), "protected_tokens is miscounted")
    key = {"contract": FLATTENING_CONTRACT, "source_manifest": source_hash}
    ids = [json_hash({**key, "path": unit.path, "text": unit.text}) for unit in units]
    require(tables["translation_units"].get("translation_id") == ids, "the units are out of order")
    tables = {name: _in_order(name, table, ids, paths) for name, table in tables.items()}

    languages = manifest.source_language, manifest.language
    masked = [unit.masked for unit in units]
    forward = _translations(tables["translation_units"], units, masked, *languages)
    back = _translations(tables["backtranslation_units"], units, forward, *reversed(languages))
    _verify_localization(manifest.localization_validation, units, forward)
    _verify_quality(manifest, tables["quality_metrics"], units, forward, back)
    return forward


def _in_order(name: str, table: Columns, ids: list[str], paths: list[str]) -> Columns:
    position = {str(each): index for index, each in enumerate(table.get("translation_id", ()))}
    require(position.keys() == set(ids), f"{name} does not cover each unit once")
    order = [position[each] for each in ids]
    table = {column: [values[index] for index in order] for column, values in table.items()}
    require(table.get("field_path") == paths, f"{name} gives a unit another field_path")
    return table


def _translations(
    table: Columns, units: Sequence[Unit], texts: list[str], source: str, target: str
) -> list[str]:
    step = f"the translation from {source}"
    require(table.keys() == _UNIT_COLUMNS, f"the table of {step} has other columns")
    for column, tag in (("source_language_code", source), ("target_language_code", target)):
        found = {primary_language(code) for code in set(map(str, table[column]))}
        require(found == {primary_language(tag)}, f"{step} has another {column}")
    for unit, text, given, made in zip(
        units, texts, table["text"], table["translation"], strict=True
    ):
        require(given == text, f"{step} was given another text for {unit.path}")
        require(isinstance(made, str) and made.strip(), f"{step} is empty for {unit.path}")
        kept = PLACEHOLDER.findall(made) == PLACEHOLDER.findall(text)
        require(kept, f"{step} lost, added or moved a protected value in {unit.path}")
    return table["translation"]


def _verify_localization(policy: Localization, units: Sequence[Unit], forward: list[str]) -> None:
    forbidden = [re.compile(each.pattern, re.IGNORECASE) for each in policy.forbidden_patterns]
    letters: set[str] = set()
    for unit, text in zip(units, forward, strict=True):
        tidy = "\r" not in text and all(line == line.rstrip() for line in text.split("\n"))
        composed = policy.deterministic_fixes.unicode != "NFC" or unicodedata.is_normalized(
            "NFC", text
        )
        require(tidy and composed, f"{unit.path} lacks the declared deterministic_fixes")
        words = PLACEHOLDER.sub("", text)
        letters.update(words)
        for pattern in forbidden:
            problem = f"{unit.path} matches the forbidden pattern {one_line(pattern.pattern)}"
            require(not pattern.search(words), problem)
    changed = sum(text != unit.masked for unit, text in zip(units, forward, strict=True)) / len(
        units
    )
    require(abs(changed - policy.changed_fraction) <= 1e-12, "changed_fraction is miscounted")
    require(changed >= policy.minimum_changed_fraction, "too few texts differ from the source")
    if script := policy.required_script:
        names = (unicodedata.name(letter, "") for letter in letters)
        require(any(name.startswith(SCRIPTS[script]) for name in names), f"no text is in {script}")


def _verify_quality(
    manifest: TranslationManifest,
    table: Columns,
    units: Sequence[Unit],
    forward: list[str],
    back: list[str],
) -> None:
    """A failing score is accepted; a verdict that does not follow from its score is not."""
    texts = {
        "source_text": [unit.masked for unit in units],
        "translation": forward,
        "backtranslation": back,
    }
    for column, masked in texts.items():
        plain = [unit.unmask(text) for unit, text in zip(units, masked, strict=True)]
        require(table.get(column) in (masked, plain), f"quality_metrics scored another {column}")
    verdicts = []
    for metric in manifest.quality.metrics:
        column = f"score_{metric.type}"
        scores = table.get(column, [None])
        numbers = all(type(score) in (int, float) and math.isfinite(score) for score in scores)
        require(numbers, f"quality_metrics lacks a {column}")
        verdicts.append([metric.passes(score) for score in scores])
        require(table.get(f"{column}_passed") == verdicts[-1], f"{column}_passed does not follow")
    overall = list(map(all, zip(*verdicts, strict=True)))
    follows = table.get("is_quality_metric_passed") == overall
    require(follows, "is_quality_metric_passed does not follow")
