"""YAML with line numbers, validated by pydantic, with readable errors and no credentials."""
