"""The requests that a candidate would be sent: its saved turns, and beyond them the gold ones."""

import json
from collections.abc import Iterable

from pytest_paperlab.inference.messages import Backend, Model, Reply, Request
from pytest_paperlab.inference.reply_log import ReplyLog, key_maker
from pytest_paperlab.toolcalls.artifacts.reply_logs import Saving
from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.episodes.driver import Driver
from pytest_paperlab.toolcalls.episodes.script import script_of


async def foreseen_requests(
    config: EvalConfig, tasks: Iterable[Task], model: Model, backend: Backend, saving: Saving
) -> list[Request]:
    log = ReplyLog(saving.log, model.id, saving.mode, run_id="")
    log.read()
    key_of = key_maker(model, backend.endpoint)
    requests: list[Request] = []

    async def ask(request: Request) -> Reply:
        requests.append(request)
        if saved := log.get(key_of(request)):
            return saved
        turn = int(request.tag.split(":")[1])
        gold = [message for message in task.messages if message["role"] == "assistant"][turn]
        return Reply(None, raw=json.dumps({"choices": [{"message": gold}]}))

    for task in tasks:
        await Driver(script_of(task), ask, config.scoring, config.limits).run()
    return requests
