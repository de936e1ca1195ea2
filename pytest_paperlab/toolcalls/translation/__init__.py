"""Localized benchmarks: the proof that only wording differs from the source."""
