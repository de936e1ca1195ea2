"""The tests that a config file turns into."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.formats import Format

if TYPE_CHECKING:
    from pytest_paperlab.plugin.case import Case
    from pytest_paperlab.toolcalls.evaluation import ToolEvaluation

#: The argument that holds a model's label or a candidate's alias.
LABEL = "paperlab_model"


def as_eval_config(evaluation: Evaluation) -> "ToolEvaluation":
    return cast("ToolEvaluation", evaluation)


def tests_of(kind: Format | None, model_count: int) -> list[Callable[..., None]]:
    if kind is Format.EVAL:
        return [test_source, test_contamination, test_candidate, test_publication]
    return [test_data, test_model, *([test_comparison] if model_count > 1 else [])]


def test_data(paperlab_case: "Case") -> None:
    """The dataset can be read and has no errors."""
    paperlab_case.check_data()


def test_source(paperlab_case: "Case") -> None:
    """The published benchmark is what its manifest says."""
    paperlab_case.check(as_eval_config(paperlab_case.evaluation).verify_source)


def test_contamination(paperlab_case: "Case") -> None:
    """The contamination policy admits every candidate."""
    paperlab_case.check(as_eval_config(paperlab_case.evaluation).check_contamination)


def test_model(paperlab_case: "Case", paperlab_model: str) -> None:
    """The model meets its gates."""
    paperlab_case.check_model(paperlab_model)


def test_candidate(paperlab_case: "Case", paperlab_model: str) -> None:
    """The candidate meets its gates."""
    paperlab_case.check_model(paperlab_model)


def test_comparison(paperlab_case: "Case") -> None:
    """The models were all measured, so that they can be compared."""
    paperlab_case.check_comparison()


def test_publication(paperlab_case: "Case") -> None:
    """Nothing stands against publishing the result."""
    evaluation = as_eval_config(paperlab_case.evaluation)
    paperlab_case.check_publication(evaluation.publication_requested, evaluation.why_unmeasured)
