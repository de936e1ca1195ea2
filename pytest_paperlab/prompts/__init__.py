"""Evaluations written as run.yaml: a table, a prompt, models and metrics."""
