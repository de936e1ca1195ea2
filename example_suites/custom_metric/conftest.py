from pytest_paperlab import Sample, metric


@metric
def fits_banner(sample: Sample, max_words: int = 12) -> bool:
    """The share of headlines that are short enough."""
    return 0 < len(sample.output.split()) <= max_words


@metric(higher_is_better=False)
def invented_words(sample: Sample) -> float:
    """The share of a headline's longer words whose stem is not in the story."""
    story = sample.fields["story"].lower()
    words = [word for word in sample.output.lower().split() if len(word) > 3]
    return sum(word[:4] not in story for word in words) / len(words) if words else 1


def pytest_paperlab_metrics():
    return [fits_banner, invented_words]
