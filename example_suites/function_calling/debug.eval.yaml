# A debug run: test_publication xfails, and lists each reason. With no envelope, only errors fail it.
schema_version: "1.2"
config_status: resolved
source_run_manifest: benchmark/run_manifest.json
source_oracle: null
translation_manifest: null
eval:
  mode: [trace]

# Rule-based agents that conftest.py serves; none is a language model.
candidates:
  - alias: rule-based-hasty
    model: rule-based-hasty
    provider: rule_based
    provider_api_version: v1
    api: {base_url: "http://127.0.0.1:18431/v1", api_key_env: RULE_BASED_AGENTS_KEY}
    model_identity:
      source: rule_based
      model: rule-based-hasty
    inference: {temperature: 0, top_p: null, max_tokens: 512, seed: null, tool_choice: auto}

scoring:
  contract: scoring-contract.md
  argument_matching: canonical_only
  insert_declared_defaults: true
  respect_call_order: false
  respect_call_group: true
  allow_llm_repair: true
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
  requested: false
  require_same_task_ids: true
outputs:
  output_dir: results-debug
  write_task_results: true
  write_eval_manifest: true
  cache_candidate_responses: true
  cache_tool_results: true
