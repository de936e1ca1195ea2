"""One model's replies and its judges' verdicts, row by row, and the scores that follow."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from pytest_paperlab.engine.model_run import RowScores
from pytest_paperlab.inference.client import Client
from pytest_paperlab.inference.messages import Failure, Message, Request, RequestFailed
from pytest_paperlab.prompts.dataset import Dataset
from pytest_paperlab.prompts.metrics import LlmJudge, Metric, Sample, strip_reasoning
from pytest_paperlab.prompts.template import Prompt
from pytest_paperlab.results.result import ModelResult, Outcome
from pytest_paperlab.text import counted, one_line


def request_for(messages: Sequence[Message], repeat: int) -> Request:
    return Request(messages, tag=str(repeat) if repeat else "")


@dataclass
class Respondent:
    """A model or a judge, with its limit on requests in flight."""

    client: Client
    slots: asyncio.Semaphore

    async def ask(
        self, messages: Sequence[Message], row: int, repeat: int
    ) -> tuple[Outcome, str | None]:
        """The outcome, and the answer in it: the reply less its reasoning. None after an error."""
        try:
            async with self.slots:
                reply = await self.client.ask(request_for(messages, repeat))
        except RequestFailed as failure:
            return Outcome(row, None, str(failure), (), failure.attempts, repeat), None
        outcome = Outcome(row, reply.text or "", None, (reply,), reply.attempts, repeat)
        answer = strip_reasoning(reply.text or "")
        if not answer.strip() and reply.cut_short:
            advice = "" if "filter" in str(reply.finish_reason) else "; raise max_tokens"
            outcome.error = f"cut off before any answer ({reply.finish_reason}){advice}"
            return outcome, None
        return outcome, answer


@dataclass(slots=True)
class Answer:
    outcome: Outcome
    sample: Sample
    #: Each judge's outcome and verdict, by metric key.
    verdicts: dict[str, tuple[Outcome, str | None]] | None = None

    def sample_for(self, key: str) -> Sample:
        if self.verdicts and key in self.verdicts:
            return replace(self.sample, verdict=self.verdicts[key][1])
        return self.sample


@dataclass(kw_only=True)
class Asking:
    prompt: Prompt
    dataset: Dataset
    answer_key: Sequence[tuple[str, ...]]
    metrics: Mapping[str, Metric]
    repeats: int
    model: Respondent
    judges: dict[str, tuple[LlmJudge, Respondent]] = field(default_factory=dict)

    async def ask_row(self, row: int) -> Sequence[Answer]:
        messages = self.prompt.messages(self.dataset.columns, row)
        if self.repeats == 1:
            return (await self._answer(messages, row, 0),)
        return await asyncio.gather(*(self._answer(messages, row, n) for n in range(self.repeats)))

    def stop_with_judges(self) -> None:
        """Replies that nobody can judge are not worth buying."""
        for key, (_, judge) in self.judges.items():
            if reason := judge.client.stopped:
                message = f"the judge of {key}: {reason}"
                self.model.client.stop(RequestFailed(message, Failure.FATAL, code=reason.code))

    async def _answer(self, messages: Sequence[Message], row: int, repeat: int) -> Answer:
        outcome, output = await self.model.ask(messages, row, repeat)
        sample = Sample(
            row=row,
            output=output,
            expected=self.dataset.answers[row],
            input=messages[-1]["content"],
            columns=self.dataset.columns,
            answer_key=self.answer_key,
        )
        if not self.judges or output is None:
            return Answer(outcome, sample)
        verdicts = {}
        for key, (metric, judge) in self.judges.items():
            if question := metric.messages(sample):
                judged, verdict = verdicts[key] = await judge.ask(question, row, repeat)
                if verdict is not None and metric.rating(verdict) is None:
                    judged.error = f"no rating on the scale in {one_line(verdict[-80:])!r}"
                if judged.error is not None:
                    outcome.error = f"the judge of {key}: {judged.error}"
        self.stop_with_judges()
        return Answer(outcome, sample, verdicts)

    def row_scores(self, row: int, answers: Sequence[Answer]) -> RowScores:
        scores = {}
        for key, metric in self.metrics.items():
            if metric.row_mean:
                repeats = [metric.row_score(answer.sample_for(key)) for answer in answers]
                if scored := [score for score in repeats if score is not None]:
                    scores[key] = fmean(scored)
        return scores, any(answer.outcome.error is not None for answer in answers)

    def result(self, answers: Sequence[Answer], surplus: Sequence[Answer]) -> ModelResult:
        client, size = self.model.client, len(self.dataset)
        return ModelResult(
            label=client.model.label,
            model_id=client.model.id,
            outcomes=[answer.outcome for answer in answers],
            scores={
                key: metric.score([answer.sample_for(key) for answer in answers], size)
                for key, metric in self.metrics.items()
            },
            judgments=self._judgments(answers),
            surplus=[answer.outcome for answer in surplus],
            surplus_judgments=self._judgments(surplus),
            warnings=self._warnings(answers),
            stopped=f"stopped: {client.stopped}" if client.stopped else None,
            error_code=client.stopped.code if client.stopped else None,
        )

    def _judgments(self, answers: Sequence[Answer]) -> dict[str, list[Outcome]]:
        return {
            key: [a.verdicts[key][0] for a in answers if a.verdicts and key in a.verdicts]
            for key in self.judges
        }

    def _warnings(self, answers: Sequence[Answer]) -> list[str]:
        replies = [reply for answer in answers for reply in answer.outcome.replies]
        cut = [reply for reply in replies if reply.cut_short]
        filtered = sum("filter" in str(reply.finish_reason) for reply in cut)
        counts = {
            "hit the token limit; raise max_tokens": len(cut) - filtered,
            "ended at the provider's content filter": filtered,
            "came back empty": sum(answer.sample.output == "" for answer in answers),
        }
        warnings = [f"{counted(n, 'reply', 'replies')} {what}" for what, n in counts.items() if n]
        settings = self.model.client.model.settings
        if self.repeats > 1 and "seed" in settings and settings.get("temperature"):
            warnings.append("every repeat was sent the same seed, which may make them all alike")
        return warnings
