"""Scoring given replies: through the public interface, or with the metric alone."""

from pytest_paperlab import Backend, Reply, RequestFailed, RunConfig, Sample, run
from pytest_paperlab.prompts.metrics import available_metrics

METRICS = available_metrics([])


class Scripted(Backend):
    """Replies with a function of the last message; None fails the request."""

    def __init__(self, reply):
        self.reply = reply

    async def complete(self, request):
        text = self.reply(request.messages[-1]["content"])
        if text is None:
            raise RequestFailed("scripted failure")
        return Reply(text)


def evaluate(entry, rows, judge=None, metrics=(), **config):
    """One model's result on rows of (reply, answer or list of answers)."""
    data = [{"n": str(n), "answer": answers} for n, (_, answers) in enumerate(rows)]
    backends = {"model": lambda prompt: rows[int(prompt)][0], "judge": judge}
    usual = {
        "mapping": {"input": "n", "expected": "answer"},
        "prompt": "{n}",
        "models": ["scripted/model"],
        "metrics": [entry],
        "statistics": {"intervals": False},
    }
    result = run(
        RunConfig(**usual | config),
        data=data,
        metrics=metrics,
        backend=lambda model: Scripted(backends[model.name]),
    )
    return result.models["model"]


def samples(rows):
    return [
        Sample(row=n, output=output, expected=(each,) if isinstance(each, str) else tuple(each))
        for n, (output, each) in enumerate(rows)
    ]


def score(name, rows, **options):
    return METRICS[name](**options).score(samples(rows), len(rows))


def value(name, output, expected=(), **options):
    return score(name, [(output, expected)], **options).value
