"""What a kind of evaluation provides, so that running and reporting are written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.files import file_stem
from pytest_paperlab.inference.messages import Backend, Model
from pytest_paperlab.inference.routes import choose_backend, set_apart

if TYPE_CHECKING:
    from pytest_paperlab.engine.model_run import ModelRun
    from pytest_paperlab.inference.estimates import Estimate
    from pytest_paperlab.results.gate_config import Gate
    from pytest_paperlab.results.result import ModelResult, Result, Rows
    from pytest_paperlab.results.statistics_config import StatisticsConfig

T = TypeVar("T")


class Once(Protocol):
    """Computes a value once a run, whichever worker asks first. It blocks: keep it off the loop.

    The value or refusal is pickled to the run's temporary folder, so it may hold nothing private.
    """

    def __call__(self, name: str, compute: Callable[[], T], /) -> T: ...


@dataclass(kw_only=True)
class Evaluation(ABC):
    """One config, ready to run. Making one reads no dataset, model or key, and writes nothing.

    Each xdist worker has its own, so every method must give the same answer in any process.
    """

    #: The config file; None for a config made in Python.
    path: Path | None
    options: RunOptions
    labels: Sequence[str]
    gates: Sequence["Gate"]
    #: With its ``seed`` filled in.
    statistics: "StatisticsConfig"
    #: None keeps everything in memory.
    output_dir: Path | None
    #: The default suits a run that is this one object, which keeps what it has computed.
    once: Once = field(default=lambda _, compute: compute(), repr=False)
    _variant: str = field(default="", init=False)

    def set_variant(self, name: str) -> None:
        """Give one of several evaluations of a file its own results folder and snapshot."""
        self._variant = f".{file_stem(name)}"
        if self.output_dir:
            self.output_dir /= file_stem(name)

    @property
    def name(self) -> str:
        return self.path.name if self.path else "config"

    @property
    def source(self) -> Path:
        """The config file, real or notional, at whose folder relative paths start."""
        return self.path or Path.cwd() / "config"

    @property
    def snapshot_path(self) -> Path | None:
        name = f"{self.source.stem}{self._variant}.snapshot.json"
        return self.path and self.source.with_name(name)

    @property
    def resolved_config(self) -> dict[str, Any] | None:
        """What the workbook records; None for a kind that has no workbook and no LaTeX table."""
        return None

    def backend_for(self, model: Model, usual: Backend | None = None) -> Backend:
        """The ``paperlab_backend`` fixture's choice, else ``usual``, else the model ID's route."""
        options = self.options
        if options.backend and (chosen := options.backend(model)):
            return set_apart(chosen)
        return usual or choose_backend(model, options.plugins, options.force_litellm)

    @abstractmethod
    def prepare(self) -> "Rows":
        """Read and check everything that can be refused before a request; write nothing.

        Raises PaperlabError. It is called often, so it keeps what it has read.
        """

    def skip_reason(self) -> str | None:
        """Why the models are not asked here, if so. Called after ``prepare``."""
        return None

    def begin(self) -> None:
        """Make the existing ``output_dir`` ready. One process calls it, once, before requests."""
        return

    @abstractmethod
    async def measure(self, label: str, run: "ModelRun") -> "ModelResult":
        """Ask one model, through ``run``, and score it. The engine adds intervals and gates.

        A model that cannot go on is returned with ``stopped`` set; PaperlabError is for a
        refusal that leaves nothing to report.
        """

    @abstractmethod
    def estimate(self, label: str) -> "list[Estimate]":
        """What measuring this model would take, without sending anything."""

    def row_means(self) -> Collection[str]:
        """The metrics that are means of row scores from 0 to 1, on which a run can stop early."""
        return ()

    def must_run_in_full(self) -> str | None:
        """Why this evaluation may not stop early, if so."""
        return None

    def status_text(self, result: "Result | None") -> str | None:
        """What the config asks to have printed, for a result or for a run that was skipped."""
        return None

    def facts(self) -> dict[str, str]:
        """What identifies the evaluation; each becomes a junit property of its items."""
        return {}

    def non_publication_reasons(self, partial: bool = False) -> list[str] | None:
        """None where publication does not apply. ``partial``: models or rows were left out."""
        return None

    @abstractmethod
    def write(self, result: "Result") -> None:
        """Write this kind's own files to ``output_dir``; the shared reports are not its job.

        Under xdist it may be called again in the same run, with more models.
        """
