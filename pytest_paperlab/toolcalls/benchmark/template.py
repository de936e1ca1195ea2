"""The files that turn a fresh publication into a test suite."""

import json
import os
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from pytest_paperlab.files import write_text

CONFIG_NAME = "eval_config.yaml"
ENVELOPE_NAME = "eval.yaml"
CONTRACT_NAME = "scoring-contract.md"
#: Not a provider's usual variable, whose key would then be sent to whatever URL is filled in.
KEY_VARIABLE = "CANDIDATE_API_KEY"

_CONFIG = """\
# What is measured. Every key is required, and all but the paths enter eval_config_hash.
schema_version: "1.2"
config_status: {status}
source_run_manifest: {manifest}
source_oracle: {oracle}
translation_manifest: null
eval:
  mode: [{mode}]

candidates:
  - alias: {alias}
    model: {model}
    provider: openai_compatible
    provider_api_version: v1
    api:
      base_url: {base_url}
      # The name of the variable that holds the key, never the key.
      api_key_env: {api_key_env}
    # Unpinned weights restate provider and model. `paperlab identity` prints a pinned block.
    model_identity:
      source: openai_compatible
      model: {model}
      revision: null
      weights_digest: null
    inference:
      temperature: 0
      top_p: null
      max_tokens: 1024
      seed: null
      tool_choice: auto

scoring:
  contract: {contract}
  argument_matching: schema_then_canonical
  insert_declared_defaults: true
  respect_call_order: true
  respect_call_group: true
  allow_llm_repair: false
  task_success: all_applicable_gates
limits:
  max_turns: {max_turns}
  tool_timeout_s: 10
  candidate_timeout_s: 120
  episode_timeout_s: 600
  max_parallel_tasks: 8
  max_retries: 2
contamination:
  enforce: true
  on_violation: fail_run
  comparison_set: common_intersection
publication:
  # A publishable result needs pinned weights.
  requested: false
  require_same_task_ids: true
outputs:
  output_dir: results
  write_task_results: true
  write_eval_manifest: true
  # A rerun reuses saved replies. If the model has changed, pass --paperlab-cache=refresh.
  cache_candidate_responses: true
  cache_tool_results: true
"""

_ENVELOPE = f"""\
# How to run {CONFIG_NAME}, and what it takes to pass.
family: bfcl
stage: eval
eval_config_path: {CONFIG_NAME}
execution_backend: direct
gates:
  - {{metric: task_success_rate, min: 0.8}}
"""


@dataclass(frozen=True)
class OracleFiles:
    pack_manifest: Path
    #: The backend, or the endpoint's config.
    resource: Path


def write_eval_template(
    manifest: Path,
    folder: Path,
    *,
    oracle: OracleFiles | None = None,
    max_turns: int = 16,
    model: str | None = None,
    base_url: str | None = None,
    api_key_env: str = KEY_VARIABLE,
) -> list[Path]:
    """Write a scoring config, its contract and an envelope; return those that were not there.

    ``folder`` must be outside the publication, such as its parent. Given both a model and a base
    URL the config is ready to run; otherwise it is a template to fill in.
    """

    def relative(path: Path) -> str:
        try:
            return _quoted(Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix())
        except ValueError:  # On another Windows drive.
            return _quoted(path.resolve().as_posix())

    source_oracle = "null"
    if oracle is not None:
        kind = "python" if oracle.resource.suffix == ".py" else "endpoint"
        paths = f"pack_manifest: {relative(oracle.pack_manifest)}"
        source_oracle = f"{{kind: {kind}, {paths}, resource: {relative(oracle.resource)}}}"
    alias = re.sub(r"[^a-z0-9._-]+", "-", (model or "").rpartition("/")[2].lower()).strip("._-")
    fill_in = "template  # Fill in each REPLACE_ME_ value, then change this to: resolved"
    config = _CONFIG.format(
        status="resolved" if model and base_url else fill_in,
        manifest=relative(manifest),
        oracle=source_oracle,
        mode="trace" if oracle is None else "executable",
        alias=_quoted(alias[:64] or "candidate"),
        model=_quoted(model or "REPLACE_ME_MODEL"),
        base_url=_quoted(base_url or "REPLACE_ME_BASE_URL"),
        api_key_env=_quoted(api_key_env),
        contract=CONTRACT_NAME,
        max_turns=max_turns,
    )
    texts = {
        folder / CONFIG_NAME: config,
        folder / ENVELOPE_NAME: _ENVELOPE,
        folder / CONTRACT_NAME: (files(__package__) / CONTRACT_NAME).read_text("utf-8"),
    }
    missing = [path for path in texts if not path.exists()]
    for path in missing:
        write_text(path, texts[path])
    return missing


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
