"""A YAML file that remembers the line of each key, read within fixed limits."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from pytest_paperlab.config.violations import ConfigError, Location, Violation

MAX_BYTES = 1 << 20
MAX_DEPTH = 100

_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH}"
_TAG = "tag:yaml.org,2002:"
# In a line's indent, or after its dash or key.
_NO_BREAK_SPACE = re.compile(rb"^[ -]*(?:\w+:)?\xc2\xa0", re.MULTILINE)


class _Loader(yaml.CSafeLoader):
    """Safe loading that keeps dates as the text written, so that every value is JSON."""


_Loader.add_constructor(f"{_TAG}timestamp", lambda loader, node: node.value)


@dataclass(frozen=True)
class Document:
    path: Path
    root: yaml.Node | None
    #: The code of every violation that does not name its own.
    code: str | None = None
    #: Legal YAML that may well be the cause, if there is any violation.
    suspects: tuple[Violation, ...] = ()

    @property
    def top_level_keys(self) -> set[str]:
        return {str(key) for key, _, _ in _children(self.root)}

    def scalar(self, key: str) -> str | None:
        """A top-level value as written; None unless it is a scalar."""
        found = (node for name, _, node in _children(self.root) if name == key)
        return next((str(node.value) for node in found if isinstance(node, yaml.ScalarNode)), None)

    def data(self, as_text: Collection[Location] = ()) -> Any:
        """The document's value. Scalars at ``as_text`` ("*" is any index) stay as written."""
        for location in as_text:
            for node in _matching(self.root, location):
                if isinstance(node, yaml.ScalarNode) and node.tag != f"{_TAG}null":
                    node.tag = f"{_TAG}str"
        try:
            return None if self.root is None else _Loader("").construct_document(self.root)
        except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
            raise self.error([_syntax_violation(error)]) from None

    def repeated_keys(self) -> list[Violation]:
        """Call before ``data``, which resolves merge keys in place."""
        return list(_repeated_keys(self.root, ()))

    def line_of(self, location: Location) -> int:
        """The line of a value, or of the nearest thing around it that is written."""
        node, line = self.root, 1
        for part in location:
            found = [child for child in _children(node) if str(child[0]) == str(part)]
            if found:
                _, line, node = found[-1]
        return line

    def error(self, violations: Iterable[Violation]) -> ConfigError:
        located = (
            replace(each, line=each.line or self.line_of(each.at), code=each.code or self.code)
            for each in (*violations, *self.suspects)
        )
        return ConfigError(self.path, located)


def read_document(path: Path, code: str | None = None, max_bytes: int = MAX_BYTES) -> Document:
    """Parse a YAML file. Raises ConfigError if it is unreadable, malformed or past a limit."""
    suspects: tuple[Violation, ...] = ()
    try:
        with path.open("rb") as file:
            source = file.read(max_bytes + 1)
        if found := _NO_BREAK_SPACE.search(source):
            remedy = "unless it is part of a text, retype it and any others as plain spaces"
            line = source.count(b"\n", 0, found.start()) + 1
            suspects = (Violation("has a no-break space", remedy, line=line),)
        problem = _past_limit(source, max_bytes)
        if problem is None:
            return Document(path, yaml.compose(source, _Loader), code, suspects)
    except OSError as error:
        problem = Violation(f"cannot be read: {error.strerror}")
    except yaml.YAMLError as error:
        problem = _syntax_violation(error)
    raise ConfigError(path, [replace(each, code=code) for each in (problem, *suspects)])


def read_yaml(path: Path, code: str | None = None, max_bytes: int = MAX_BYTES) -> Any:
    """The value of a YAML file with no repeated key."""
    document = read_document(path, code, max_bytes)
    if repeated := document.repeated_keys():
        raise document.error(repeated)
    return document.data()


def _past_limit(source: bytes, max_bytes: int) -> Violation | None:
    """Measure the event stream, since building the tree is what a bomb or deep nesting breaks."""
    too_large = f"is larger than the limit of {max_bytes / (1 << 20):g} MiB"
    if len(source) > max_bytes:
        return Violation(too_large, "keep data in a file of its own")
    size = deepest = 0
    anchored: dict[str | None, tuple[int, int]] = {}
    open_nodes: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(source, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            size += len(event.value) + 1
            anchored[event.anchor] = (len(event.value) + 1, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size, deepest))
            size, deepest = size + 1, len(open_nodes)
            # An alias inside its own anchor expands without end.
            anchored[event.anchor] = (max_bytes, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, deepest_before = open_nodes.pop()
            anchored[anchor] = (size - size_before, deepest - len(open_nodes))
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.AliasEvent):
            alias_size, alias_depth = anchored.get(event.anchor, (0, 0))
            size, deepest = size + alias_size, max(deepest, len(open_nodes) + alias_depth)
        line = event.start_mark.line + 1 if event.start_mark else None
        if size > max_bytes:
            return Violation(f"{too_large} once its aliases are expanded", line=line)
        if deepest > MAX_DEPTH:
            return Violation(_TOO_DEEP, line=line)
    return None


def _syntax_violation(error: Exception) -> Violation:
    # The parser's own text quotes the line, which may hold a credential.
    if isinstance(error, yaml.MarkedYAMLError):
        problem = " ".join(part for part in (error.problem, error.context) if part)
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in problem:
            # The scanner reads ahead, and so meets its own limit before we meet ours.
            return Violation(_TOO_DEEP, line=line)
        remedy = "indent with spaces, and quote text that holds ': ' or starts with '{'"
        if "escape" in problem or "hexdecimal" in problem:
            remedy = "put text that holds a backslash in single quotes"
        return Violation(f"is not valid YAML: {problem}", remedy, line=line)
    if isinstance(error, yaml.reader.ReaderError):
        return Violation(f"is not valid YAML: {error.reason}", "save it as UTF-8 text")
    return Violation("is not valid YAML: a value does not fit its type", "quote the value")


def _children(node: yaml.Node | None) -> Iterator[tuple[str | int, int, yaml.Node]]:
    """The key or index, line and node of each entry."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                yield key.value, key.start_mark.line + 1, value
    elif isinstance(node, yaml.SequenceNode):
        for index, value in enumerate(node.value):
            yield index, value.start_mark.line + 1, value


def _matching(node: yaml.Node | None, pattern: Location) -> Iterator[yaml.Node | None]:
    if not pattern:
        yield node
        return
    for key, _, child in _children(node):
        if key == "<<":
            yield from _matching(child, pattern)
        elif pattern[0] in (key, "*"):
            yield from _matching(child, pattern[1:])


def _repeated_keys(node: yaml.Node | None, at: Location) -> Iterator[Violation]:
    first_lines: dict[str | int, int] = {}
    for key, line, child in _children(node):
        if key in first_lines:
            problem = f"repeats the key on line {first_lines[key]}"
            yield Violation(problem, "keep one of them", (*at, key), line=line)
        first_lines.setdefault(key, line)
        if not isinstance(child, yaml.ScalarNode):
            yield from _repeated_keys(child, (*at, key))
