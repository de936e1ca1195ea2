"""Stand-ins for models in the function-calling suites: fixed rules, not language models."""
