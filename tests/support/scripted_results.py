"""Results for the tests of reports, from real runs of scripted models."""

from pytest_paperlab import run
from pytest_paperlab.inference.messages import Backend, Reply


class Scripted(Backend):
    def __init__(self, answer):
        self.answer = answer

    async def complete(self, request):
        reply = self.answer(request.messages[-1]["content"])
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, Reply) else Reply(reply, "stop", 10, 2)


def numbered_rows(count):
    return [{"id": f"r{row}", "text": str(row), "label": "yes"} for row in range(count)]


def right_below(count):
    return lambda text: "yes" if int(text) < count else "no"


def scripted_config(models, **config):
    price = {"input": 1000, "output": 1000}
    return {
        "mapping": {"input": ["text"], "expected": "label", "id": "id"},
        "prompt": "{text}",
        "models": [{"id": "scripted/model", "label": label, "price": price} for label in models],
        "metrics": ["exact_match"],
        **config,
    }


def scripted_result(models, rows=None, arguments=(), **config):
    """``models`` maps each label to a function from a prompt to a reply or an exception."""
    return run(
        scripted_config(models, **config),
        data=rows or numbered_rows(20),
        backend=lambda model: Scripted(models[model.label]),
        **dict(arguments),
    )
