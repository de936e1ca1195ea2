"""The ``dataset`` and ``mapping`` blocks: where the rows are, and what each column is for."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from pytest_paperlab.config.validation import Closed
from pytest_paperlab.config.violations import Invalid, Violation, refuse_any


class DatasetConfig(Closed):
    path: str = Field(min_length=1, description="The data file, relative to the config's folder.")
    sheet: str | int | None = Field(None, description="A sheet's name, or its index from 0.")
    encoding: str | None = Field(None, description="Of a text file; by default it is detected.")

    @field_validator("path", mode="before")
    @classmethod
    def _from_path(cls, path: Any) -> Any:
        return path.__fspath__() if hasattr(path, "__fspath__") else path

    @field_validator("sheet", mode="before")
    @classmethod
    def _is_name_or_index(cls, sheet: Any) -> Any:
        if sheet is None or isinstance(sheet, str) or (type(sheet) is int and sheet >= 0):
            return sheet
        raise Invalid(Violation("names no sheet", "give its name in quotes, or its index from 0"))

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except (LookupError, ValueError):
            remedy = "use a name that Python knows, such as utf-8, cp1252 or gbk"
            raise Invalid(Violation("is not a text encoding", remedy)) from None
        return encoding


class ColumnMapping(Closed):
    input: list[str] = Field(description="The columns that the prompt uses: one name or a list.")
    context: list[str] = Field([], description="More columns that the prompt may use.")
    expected: str | None = Field(None, description="The answers. The prompt cannot use them.")
    id: str | None = Field(None, description="Stable row IDs; by default, the row number.")
    answer_delimiter: str | None = Field(None, description="Separates several right answers.")

    @field_validator("input", "context", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _from_one_name(cls, names: Any) -> Any:
        return [] if names is None else [names] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _gives_each_column_one_role(self) -> Self:
        refuse_any(self._violations())
        return self

    def _violations(self) -> Iterator[Violation]:
        if not self.input:
            yield Violation("names no column", "name the column that the prompt uses", ("input",))
        seen = set()
        for key, names in (("input", self.input), ("context", self.context)):
            for index, name in enumerate(names):
                if name in seen:
                    yield Violation(f"repeats the column {name!r}", "name it once", (key, index))
                seen.add(name)
        if self.expected in seen:
            problem = f"{self.expected!r} is also given to the prompt, which would show the answer"
            yield Violation(problem, "take it out of input and context", ("expected",))
        if self.answer_delimiter == "":
            yield Violation("is empty", "remove it, or set one such as '|'", ("answer_delimiter",))

    @property
    def prompt_columns(self) -> list[str]:
        return [*self.input, *self.context]

    @property
    def columns(self) -> list[str]:
        """Every column that the data must have."""
        names = (*self.prompt_columns, self.expected, self.id)
        return list(dict.fromkeys(name for name in names if name is not None))
