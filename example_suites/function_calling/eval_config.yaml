# Publishable: pinned candidates, and every locked setting at its value. eval.yaml runs it.
schema_version: "1.2"
config_status: resolved
source_run_manifest: benchmark/run_manifest.json
source_oracle: null
translation_manifest: null
eval:
  mode: [trace]

# Rule-based agents that conftest.py serves; none is a language model.
candidates:
  - alias: rule-based-careful
    model: rule-based-careful
    provider: rule_based
    provider_api_version: v1
    api: {base_url: "http://127.0.0.1:18431/v1", api_key_env: RULE_BASED_AGENTS_KEY}
    model_identity:
      source: rule_based
      model: rule-based-careful
      # In place of weights: the SHA-256 of ../rule_based/rail_desk.py.
      weights_digest: sha256:4db04c808b49a07def9335e803ba65d9a4241c45ca12373f9b2f25d99a703e70
    inference: {temperature: 0, top_p: null, max_tokens: 512, seed: null, tool_choice: auto}
  - alias: rule-based-hasty
    model: rule-based-hasty
    provider: rule_based
    provider_api_version: v1
    api: {base_url: "http://127.0.0.1:18431/v1", api_key_env: RULE_BASED_AGENTS_KEY}
    model_identity:
      source: rule_based
      model: rule-based-hasty
      # In place of weights: the SHA-256 of ../rule_based/rail_desk.py.
      weights_digest: sha256:4db04c808b49a07def9335e803ba65d9a4241c45ca12373f9b2f25d99a703e70
    inference: {temperature: 0, top_p: null, max_tokens: 512, seed: null, tool_choice: auto}

scoring:
  contract: scoring-contract.md
  argument_matching: schema_then_canonical
  insert_declared_defaults: true
  respect_call_order: true
  respect_call_group: true
  allow_llm_repair: false
  task_success: all_applicable_gates
limits:
  max_turns: 8
  tool_timeout_s: 20
  candidate_timeout_s: 30
  episode_timeout_s: 120
  max_parallel_tasks: 8
  max_retries: 1
contamination:
  enforce: true
  on_violation: fail_run
  comparison_set: common_intersection
publication:
  requested: true
  require_same_task_ids: true
outputs:
  output_dir: results
  write_task_results: true
  write_eval_manifest: true
  cache_candidate_responses: true
  cache_tool_results: true
