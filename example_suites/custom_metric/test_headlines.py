import pytest


@pytest.mark.parametrize("model", ["flan-t5-small", "flan-t5-base"])
def test_headlines(paperlab, model):
    config = {
        "dataset": {"path": "stories.csv"},
        "mapping": {"id": "id", "input": "story", "expected": "subject", "answer_delimiter": "|"},
        "prompt": "Write a short headline for this story:\n\n{story}",
        "models": [{"id": f"local/google/{model}", "label": model, "max_tokens": 40}],
        "metrics": [
            {"name": "fits_banner", "max_words": 10},
            "invented_words",
            {"name": "contains", "label": "names_subject"},
        ],
        "gates": [
            {"metric": "fits_banner", "min": 0.8},
            {"metric": "invented_words", "max": 0.15},
            {"metric": "names_subject", "min": 0.8},
        ],
        "cache": {"mode": "replay", "path": "replies"},
    }

    # A violated gate fails the test here, with the usual report.
    result = paperlab(config)

    # What no gate can say is a plain assert.
    headlines = [outcome.output for outcome in result.models[model].outcomes]
    assert len(set(headlines)) == len(headlines), "two stories got the same headline"
