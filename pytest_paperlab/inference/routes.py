"""Which backend a model ID leads to."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_paperlab.extensions import hooks
from pytest_paperlab.inference.messages import Backend, Model


@dataclass
class BuiltInRoutes:
    force_litellm: bool
    chosen: Backend | None = None

    def pytest_paperlab_backend(self, model: Model) -> Backend:
        self.chosen = self._backend(model)
        return self.chosen

    def _backend(self, model: Model) -> Backend:
        if model.provider == "python":
            from pytest_paperlab.inference.function import FunctionBackend

            return FunctionBackend(model)
        if model.provider == "local":
            from pytest_paperlab.inference.local import LocalBackend

            return LocalBackend(model)
        from pytest_paperlab.inference.providers import direct_backend
        from pytest_paperlab.inference.through_litellm import LiteLLMBackend

        return (None if self.force_litellm else direct_backend(model)) or LiteLLMBackend(model)


def choose_backend(model: Model, plugins: Sequence[object], force_litellm: bool) -> Backend:
    built_in = BuiltInRoutes(force_litellm)
    backend: Backend = hooks(built_in, plugins).pytest_paperlab_backend(model=model)
    return backend if backend is built_in.chosen else set_apart(backend)


def set_apart(backend: Backend) -> Backend:
    """Key a user's backend by its class, so that a mock's replies never pass for the model's."""
    prefix = f"{type(backend).__qualname__} "
    backend.endpoint = prefix + backend.endpoint.removeprefix(prefix)
    return backend
