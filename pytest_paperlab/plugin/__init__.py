"""The pytest entry point. Every pytest run imports it, so all that is heavy loads on first use."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_paperlab import hookspecs
from pytest_paperlab.plugin import options
from pytest_paperlab.plugin.bytecode import skip_assertion_rewriting
from pytest_paperlab.plugin.controller import Controller

if TYPE_CHECKING:
    from pytest_paperlab.engine.options import BackendFactory
    from pytest_paperlab.inference.retry import RetryPolicy
    from pytest_paperlab.plugin.case import Case
    from pytest_paperlab.plugin.fixture import Paperlab

# LiteLLM hides these when it is imported, but pytest forgets that after the test. Under
# `-W error` they would fail the models of later files.
_LITELLM_NOISE = (
    "`ReadOnly` qualifier",
    "Pydantic serializer warnings",
    "conflict with protected namespace",
    "attribute on the instance is deprecated",
)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    skip_assertion_rewriting(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "paperlab: an LLM evaluation, or a check that one needs")
    options.refuse_contradictions(config)
    if not hasattr(config, "workerinput"):
        options.refuse_unfit_files(config)
        config.pluginmanager.register(Controller(config), Controller.NAME)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    others = yield
    if file_path.suffix.lower() not in (".yaml", ".yml"):
        return others
    from pytest_paperlab.plugin.collect import collector_for

    ours = collector_for(file_path, parent, claimed=bool(others))
    return [*others, ours] if ours else others


def pytest_collection_finish(session: pytest.Session) -> None:
    has_evaluations = any(item.get_closest_marker("paperlab") for item in session.items)
    if has_evaluations and not session.config.option.collectonly:
        from pytest_paperlab.plugin.worker import Worker

        # Now, so that it sees the first test's fixtures being set up.
        Worker.of(session.config)


def pytest_itemcollected(item: pytest.Item) -> None:
    if "paperlab" in getattr(item, "fixturenames", ()):
        item.add_marker("paperlab")
    if item.get_closest_marker("paperlab") and item.config.pluginmanager.has_plugin("warnings"):
        item.add_marker(pytest.mark.filterwarnings(f"ignore:.*({'|'.join(_LITELLM_NOISE)})"))


@pytest.fixture(scope="session")
def paperlab_retry() -> "RetryPolicy | None":
    """Override to return a RetryPolicy, whose given fields replace every config's."""
    return None


@pytest.fixture(scope="session")
def paperlab_backend() -> "BackendFactory | None":
    """Override to return a function from a Model to the Backend that answers for it, or None."""
    return None


@pytest.fixture
def paperlab(
    request: pytest.FixtureRequest,
    paperlab_retry: "RetryPolicy | None",
    paperlab_backend: "BackendFactory | None",
) -> "Paperlab":
    """Run a config and assert its gates: ``result = paperlab(config, data=rows)``."""
    from pytest_paperlab.plugin.fixture import Paperlab

    return Paperlab(request.node, paperlab_retry, paperlab_backend)


@pytest.fixture(scope="module")
def _paperlab_file(request: pytest.FixtureRequest) -> Iterator[None]:
    yield
    request.node.run.settle()


@pytest.fixture
def paperlab_case(
    request: pytest.FixtureRequest,
    paperlab_retry: "RetryPolicy | None",
    paperlab_backend: "BackendFactory | None",
    _paperlab_file: None,
) -> "Case":
    """For the tests that config files turn into."""
    case: Case = request.node.parent.run.case(request.node, paperlab_retry, paperlab_backend)
    return case
