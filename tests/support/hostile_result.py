"""A result with every part that a report can show, and text that tries to be markup in each."""

from pytest_paperlab.results.result import Outcome, Rows, Step

from support.verdicts import judge, model_of, result_of

HOSTILE = (
    '</script><script>window.ran=1</script><img src=x onerror="window.ran=1"><!--<script>'
    "</style>&amp; \x00\x1b[31m\u202e\ud800"
)
#: How a reader should see it.
SHOWN = HOSTILE[:-8] + r"\x00\x1b[31m\u202e\ud800"


def hostile_result():
    size = 4
    rows = Rows(
        [f"{HOSTILE}{row}" for row in range(size)],
        [HOSTILE] * size,
        [HOSTILE] * size,
        {HOSTILE: [HOSTILE, HOSTILE, None, None]},
        [HOSTILE],
    )
    model = model_of(
        [0, 1, 1, 0],
        HOSTILE,
        errors={3: HOSTILE},
        extra={HOSTILE: 1},
        info={HOSTILE: HOSTILE},
        warnings=[HOSTILE],
        confusion={(HOSTILE, HOSTILE): 2, (HOSTILE, None): 2},
    )
    model.scores[HOSTILE] = model.scores["accuracy"]
    first = model.outcomes[0]
    first.output = first.reason = model.stopped = model.partial = HOSTILE
    first.transcript = [Step("call", f"f({HOSTILE})", HOSTILE, HOSTILE)]
    model.judgments = {HOSTILE: [Outcome(0, HOSTILE)]}
    judge(model, {"min": 1, "by": HOSTILE[:-1]}, {"min": 1}, rows=rows)
    other = judge(model_of([1] * size, "other"))
    texts = {
        "partial": [HOSTILE],
        "facts": {HOSTILE: HOSTILE},
        "non_publication_reasons": [HOSTILE],
    }
    return result_of(rows, model, other, name=HOSTILE, **texts)
