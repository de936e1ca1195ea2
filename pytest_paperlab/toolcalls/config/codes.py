"""The stable codes of config errors, and the exit status of every code."""

SCHEMA_INVALID = "eval_config_schema_invalid"
PATH_INVALID = "eval_config_path_invalid"
UNSUPPORTED_MODE = "unsupported_eval_mode"
IDENTITY_INVALID = "candidate_identity_invalid"
REVISION_MUTABLE = "candidate_revision_mutable"
SECRET = "secret_in_eval_config"
PUBLICATION_POLICY = "eval_publication_policy_violation"
EXTENSION_INVALID = "eval_candidate_provider_extension_invalid"
TRACE_POLICY = "eval_trace_scoring_policy_unsupported"
ENVELOPE_INVALID = "eval_cli_invalid"

# The first status with a prefix that fits is the one.
_PREFIXES = {
    7: (
        PUBLICATION_POLICY,
        "eval_artifact_",
        "eval_candidate_cache_",
        "eval_tool_trace_cache_",
        "eval_cli_artifact_conflict",
    ),
    6: ("eval_oracle_", "eval_assertion_"),
    5: ("eval_candidate_",),
    4: (
        "eval_contamination_",
        "eval_source_model_exposure_invalid",
        "eval_conversation_answer_key_leak",
    ),
    2: (
        "eval_config_",
        UNSUPPORTED_MODE,
        IDENTITY_INVALID,
        REVISION_MUTABLE,
        SECRET,
        ENVELOPE_INVALID,
        TRACE_POLICY,
        "eval_executable_scoring_policy_unsupported",
        "eval_runner_mode_unsupported",
    ),
}


def exit_status(code: str | None) -> int:
    """2 declaration, 3 setup or source, 4 contamination, 5 endpoint, 6 oracle, 7 publication."""
    if code is None:
        return 2
    return next((status for status, starts in _PREFIXES.items() if code.startswith(starts)), 3)
