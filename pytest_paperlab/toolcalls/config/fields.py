"""The kinds of value that eval configs are made of."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationInfo,
)

from pytest_paperlab.config.validation import Closed
from pytest_paperlab.config.violations import Invalid, Violation
from pytest_paperlab.toolcalls.config.codes import PATH_INVALID


class Strict(Closed):
    """Nothing is converted: a quoted number or boolean is refused."""

    model_config = ConfigDict(strict=True, protected_namespaces=())


def refuse(problem: str, remedy: str, code: str | None = None) -> NoReturn:
    raise Invalid(Violation(problem, remedy, code=code))


@dataclass(frozen=True)
class Pattern:
    """Annotates text that must fit a regular expression. No error shows the text."""

    regex: str
    what: str
    remedy: str
    code: str | None = None

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return AfterValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {**handler(schema), "pattern": f"^{self.regex}$"}

    def _check(self, text: str) -> str:
        if not re.fullmatch(self.regex, text):
            refuse(f"is not {self.what}", self.remedy, self.code)
        return text


def _trimmed(text: str) -> str:
    return text.strip() or refuse("is blank", "give it a value")


def _resolved(value: object, info: ValidationInfo) -> Path:
    """The validation context is the folder that relative paths start from."""
    if not isinstance(value, str | Path) or not str(value).strip():
        refuse("should be a path", "write it as text")
    try:
        path = Path(info.context or "", Path(str(value).strip()).expanduser()).resolve()
        path.exists()
    except (OSError, RuntimeError, ValueError):
        refuse("cannot be used as a path", "check its spelling and permissions", PATH_INVALID)
    return path


def _existing_file(path: Path) -> Path:
    if not path.is_file():
        refuse(f"{path} is not a file", "check the path, relative to this config", PATH_INVALID)
    return path


def _distinct(items: list[str]) -> list[str]:
    if len(set(items)) < len(items):
        refuse("repeats an entry", "list each once")
    return items


Text = Annotated[str, AfterValidator(_trimmed)]
DistinctTexts = Annotated[list[Text], AfterValidator(_distinct)]
AnyPath = Annotated[Path, BeforeValidator(_resolved)]
File = Annotated[AnyPath, AfterValidator(_existing_file)]
