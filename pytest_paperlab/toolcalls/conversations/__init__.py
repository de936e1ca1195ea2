"""Benchmarks made from recorded conversations."""
