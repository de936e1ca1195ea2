"""Runs an evaluation of either kind: which rows, in what order, and to what verdict."""
