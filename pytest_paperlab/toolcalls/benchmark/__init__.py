"""Published benchmarks: their rows, tables and manifest, read and written."""
