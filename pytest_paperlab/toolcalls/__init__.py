"""Function-calling evaluations: a published benchmark, candidates and their episodes."""
