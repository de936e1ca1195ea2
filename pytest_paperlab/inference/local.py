"""``local/<hub id or folder>``: a transformers model in this process, asked in batches."""

import asyncio
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from pytest_paperlab.canonical import digest
from pytest_paperlab.inference.messages import (
    Backend,
    Failure,
    Model,
    Reply,
    Request,
    RequestFailed,
)
from pytest_paperlab.threads import in_thread

BATCH_SIZE = 16
DEFAULT_MAX_TOKENS = 256

# Loading and generating both use every core, and torch's seed is global.
_torch_in_use = threading.Lock()
_loaded: "WeakValueDictionary[str, _Weights]" = WeakValueDictionary()


class _User:
    """A backend, as its threads see it."""

    def __init__(self) -> None:
        self.has_left = False
        self.in_torch = threading.Lock()

    @contextmanager
    def using_torch(self) -> Iterator[None]:
        with self.in_torch:
            if self.has_left:
                raise RuntimeError("the run has ended")
            yield


class LocalBackend(Backend):
    billed = False
    # A batch may wait minutes for another model's download or batch, and always ends.
    times_itself = True

    def __init__(self, model: Model) -> None:
        self._model = model
        self._queue: list[tuple[Request, asyncio.Future[Reply]]] = []
        self._batcher: asyncio.Task[None] | None = None
        self._weights: _Weights | None = None
        self._user = _User()

    async def start(self) -> None:
        folder = self._model.folder / self._model.name
        source = str(folder) if folder.is_dir() else self._model.name
        try:
            self._weights = await in_thread(_load, source, self._user)
        except Exception as error:
            message = f"cannot load {self._model.name}: {error}"
            if isinstance(error, ImportError):
                message += "; local models need the extra: pytest-paperlab[local]"
            raise RequestFailed(message, Failure.FATAL, code="model_not_loaded") from None

    async def complete(self, request: Request) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._queue.append((request, reply))
        if self._batcher is None or self._batcher.done():
            self._batcher = asyncio.create_task(self._work_off_queue())
        return await reply

    async def close(self) -> None:
        self._user.has_left = True
        if self._batcher is not None:
            self._batcher.cancel()
        # Python aborts if it exits while a thread is inside torch; this waits for one token.
        while self._user.in_torch.locked():
            await asyncio.sleep(0.005)
        self._weights = None

    async def _work_off_queue(self) -> None:
        assert self._weights is not None
        while True:
            # Lets the callers that were just answered queue their next requests.
            await asyncio.sleep(0.005)
            waiting = [entry for entry in self._queue if not entry[1].done()]
            batch, self._queue = waiting[:BATCH_SIZE], waiting[BATCH_SIZE:]
            if not batch:
                return
            requests = [request for request, _ in batch]
            generate, settings = self._weights.generate, self._model.settings
            results: Sequence[Reply | RequestFailed]
            try:
                results = await in_thread(generate, requests, settings, self._user)
            except Exception as error:
                results = [RequestFailed(f"{type(error).__name__}: {error}") for _ in batch]
            for (_, reply), result in zip(batch, results, strict=True):
                if reply.done():
                    continue
                if isinstance(result, Reply):
                    reply.set_result(result)
                else:
                    reply.set_exception(result)


def _max_tokens(settings: Mapping[str, Any]) -> Any:
    return settings.get("max_new_tokens", settings.get("max_tokens", DEFAULT_MAX_TOKENS))


def _load(source: str, user: _User) -> "_Weights":
    with _torch_in_use:
        weights = _loaded[source] = _loaded.get(source) or _Weights(source, user)
    return weights


class _Weights:
    def __init__(self, source: str, user: _User) -> None:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        config = transformers.AutoConfig.from_pretrained(source)
        self._continues_prompt = not config.is_encoder_decoder
        self._positions = getattr(config, "max_position_embeddings", None)
        revision = getattr(config, "_commit_hash", None)
        self._version = f"{source}@{revision}" if revision else None
        side = "left" if self._continues_prompt else "right"
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(source, padding_side=side)
        if self._tokenizer.pad_token is None:
            self._tokenizer.pad_token = self._tokenizer.eos_token
        kind = "AutoModelForCausalLM" if self._continues_prompt else "AutoModelForSeq2SeqLM"
        device = (
            torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        )
        # Half precision is many times slower on most processors.
        dtype = "auto" if device else torch.float32
        loader = getattr(transformers, kind)
        with user.using_torch():
            self._model = loader.from_pretrained(source, dtype=dtype).to(device or "cpu").eval()

    def generate(
        self, requests: Sequence[Request], settings: Mapping[str, Any], user: _User
    ) -> list[Reply | RequestFailed]:
        with _torch_in_use, user.using_torch():
            prompts = [self._encode(request) for request in requests]
            tags = [request.tag for request in requests]
            room = self._positions or float("inf")
            if self._continues_prompt:
                room -= _max_tokens(settings)
            fitting = [prompt for prompt in prompts if len(prompt) <= room]
            replies = iter(self._generate(fitting, tags, settings, user) if fitting else ())
        too_long = "the prompt has {} tokens, and beside max_tokens the model has room for {}"
        return [
            next(replies)
            if len(prompt) <= room
            else RequestFailed(too_long.format(len(prompt), room))
            for prompt in prompts
        ]

    def _encode(self, request: Request) -> list[int]:
        if self._tokenizer.chat_template:
            encoded = self._tokenizer.apply_chat_template(
                list(request.messages), add_generation_prompt=True, return_dict=True
            )
        else:
            encoded = self._tokenizer("\n\n".join(each["content"] for each in request.messages))
        return list(encoded["input_ids"])

    def _generate(
        self,
        prompts: list[list[int]],
        tags: list[str],
        settings: Mapping[str, Any],
        user: _User,
    ) -> list[Reply]:
        import torch

        started, options = time.monotonic(), dict(settings)
        seed, temperature = options.pop("seed", None), options.pop("temperature", 0)
        options.pop("max_tokens", None)
        options["max_new_tokens"] = _max_tokens(settings)
        if "stop" in options:
            options |= {"stop_strings": options.pop("stop"), "tokenizer": self._tokenizer}
        if temperature > 0:
            options |= {"do_sample": True, "temperature": temperature}
        else:
            options |= {"do_sample": False, "temperature": None, "top_p": None, "top_k": None}
        if seed is not None:
            # One seed for every batch would give each the same random draws.
            torch.manual_seed(seed + int.from_bytes(digest([prompts, tags])[:4]))
        inputs = self._tokenizer.pad({"input_ids": prompts}, return_tensors="pt")
        output = self._model.generate(
            **inputs.to(self._model.device),
            **options,
            pad_token_id=self._tokenizer.pad_token_id,
            stopping_criteria=[lambda *_, **__: user.has_left],
        )
        skipped = inputs["input_ids"].shape[1] if self._continues_prompt else 1
        latency = round(time.monotonic() - started, 6)
        return [
            replace(self._reply(len(prompt), tokens, options), latency_s=latency)
            for prompt, tokens in zip(prompts, output[:, skipped:].tolist(), strict=True)
        ]

    def _reply(self, prompt_size: int, tokens: list[int], options: Mapping[str, Any]) -> Reply:
        eos = self._model.generation_config.eos_token_id
        ends = {*(eos if isinstance(eos, list) else [eos]), self._tokenizer.pad_token_id}
        length = next((i for i, token in enumerate(tokens) if token in ends), len(tokens))
        text = self._tokenizer.decode(tokens[:length], skip_special_tokens=True)
        stops = options.get("stop_strings", [])
        for stop in [stops] if isinstance(stops, str) else stops:
            text = text.partition(stop)[0]
        return Reply(
            text,
            finish_reason="length" if length >= options["max_new_tokens"] else "stop",
            input_tokens=prompt_size,
            output_tokens=length,
            model_version=self._version,
        )
