"""One test's view of its evaluation: turns results and refusals into pytest's outcomes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from pytest_paperlab.config.secrets import redact
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.plugin.board import Board
from pytest_paperlab.plugin.junit import add_properties, comparison_properties, model_properties
from pytest_paperlab.plugin.worker import Verdict
from pytest_paperlab.reports.terminal import failure_text
from pytest_paperlab.results.result import ModelResult
from pytest_paperlab.text import printable


@contextmanager
def refusals_as_failures(item: pytest.Item | None, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except PaperlabError as error:
        if error.code is not None and item is not None:
            add_properties(item, {"error_code": error.code})
        raise Verdict(printable(prefix + redact(error.with_code))) from None


@dataclass(frozen=True)
class Case:
    item: pytest.Item
    board: Board
    #: The models of this evaluation that this run is to measure.
    selected: Sequence[str]
    #: Those whose tests come next in this process, and which may as well start now.
    ahead: Sequence[str] = ()

    @property
    def evaluation(self) -> Evaluation:
        return self.board.evaluation

    def check(self, precondition: Callable[[], object]) -> None:
        self.add_facts()
        with refusals_as_failures(self.item):
            precondition()

    def check_data(self) -> None:
        self.check(self.evaluation.prepare)
        if not self.selected:
            # Otherwise the models' summary has them.
            with refusals_as_failures(self.item):
                self.board.post_data_warnings()

    def check_model(self, label: str) -> None:
        self.add_facts()
        with refusals_as_failures(self.item, f"{label}: not measured: "):
            self.skip_if_not_asking([label])
            model = self.board.measure(label, self.ahead)
        self.add_facts(unfinished=bool(model.stopped or model.partial))
        add_properties(self.item, model_properties(model))
        self.give_verdict([model])

    def check_comparison(self) -> None:
        labels = self.selected
        if self.evaluation.options.shard:
            pytest.skip("a shard has nothing to compare")
        if len(labels) < 2:
            pytest.skip("fewer than two models are selected")
        with refusals_as_failures(self.item, "no comparison: "):
            self.skip_if_not_asking(labels)
            models = {label: self.board.measure(label, labels) for label in labels}
        if missing := [label for label, model in models.items() if not _measured(model)]:
            raise Verdict(printable(f"no comparison: {', '.join(missing)} could not be measured"))
        for comparison in self.board.compare(models):
            add_properties(self.item, comparison_properties(comparison))

    def check_publication(self, requested: bool, why_unmeasured: str | None) -> None:
        evaluation = self.evaluation
        self.add_facts()
        with refusals_as_failures(self.item, "not publishable: "):
            reasons = evaluation.non_publication_reasons(self._is_partial)
            # Running a part is the user's own choice, not a fault of the config.
            refused = requested and evaluation.non_publication_reasons()
        if reasons:
            text = printable(f"not publishable: {', '.join(reasons)}")
            if refused or self.item.config.option.paperlab_require_publishable:
                raise Verdict(text)
            pytest.xfail(text)
        if why_unmeasured or not self.selected:
            pytest.skip(why_unmeasured or "no candidate is selected, so nothing was measured")

    def add_facts(self, unfinished: bool = False) -> None:
        add_properties(self.item, self.evaluation.facts())
        # A refusal is reported by the test that it belongs to.
        with suppress(PaperlabError):
            reasons = self.evaluation.non_publication_reasons(unfinished or self._is_partial)
            if reasons is not None:
                add_properties(self.item, {"non_publication_reasons": reasons})

    def skip_if_not_asking(self, labels: Sequence[str]) -> None:
        evaluation = self.evaluation
        evaluation.prepare()
        if evaluation.options.dry_run:
            self.board.post_estimates(self.selected or labels)
            pytest.skip("dry run: nothing was sent")
        if reason := evaluation.skip_reason():
            self.board.post_skip(reason)
            pytest.skip(reason)

    def give_verdict(self, models: Sequence[ModelResult]) -> None:
        rows, report = self.evaluation.prepare(), self.board.report_path
        if failures := [failure_text(model, rows, report) for model in models if not model.passed]:
            raise Verdict("\n\n".join(failures))
        if self.evaluation.options.shard:
            pytest.skip("a shard gives no verdict: put the shards' replies together and replay")

    @property
    def _is_partial(self) -> bool:
        options = self.evaluation.options
        some_models = 0 < len(self.selected) < len(self.evaluation.labels)
        some_rows = options.limit and options.limit < len(self.evaluation.prepare())
        return bool(some_models or some_rows or options.shard or options.dry_run)


def _measured(model: ModelResult) -> bool:
    return not model.stopped and model.error_count < model.row_count
