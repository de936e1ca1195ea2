"""The `paperlab` command."""
