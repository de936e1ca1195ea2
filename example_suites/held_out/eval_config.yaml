# The published tasks of ../executable, and private ones made of what its pack reserves.
schema_version: "1.2"
config_status: resolved
source_run_manifest: ../executable/benchmark/run_manifest.json
source_oracle:
  kind: python
  pack_manifest: ../executable/pack/manifest.yaml
  resource: ../executable/pack/backend.py
translation_manifest: null
eval:
  mode: [held_out_eval]
held_out_eval:
  policy_hash: sha256:2c34eacfe64a327b633b7c20de3926ca9c5c487a3e08f529d1b34ba9a2025b7d
  fixture_refs:
    - '["boats","BT-201"]'
    - '["boats","BT-202"]'
  template_ids:
    - berth_quote
  seed: 11
  pack_version: '1.0'
  max_tasks_per_template: 5

# Rule-based agents that conftest.py serves; none is a language model.
candidates:
  - alias: rule-based-careful
    model: rule-based-careful
    provider: rule_based
    provider_api_version: v1
    api: {base_url: "http://127.0.0.1:18432/v1", api_key_env: RULE_BASED_AGENTS_KEY}
    model_identity:
      source: rule_based
      model: rule-based-careful
      # In place of weights: the SHA-256 of ../rule_based/marina.py.
      weights_digest: sha256:04f615cc78da1abf4ff2d1e11e10cf709bb9a68d4200517e044d69297a48dc85
    inference: {temperature: 0, top_p: null, max_tokens: 512, seed: null, tool_choice: auto}
  - alias: rule-based-memoriser
    model: rule-based-memoriser
    provider: rule_based
    provider_api_version: v1
    api: {base_url: "http://127.0.0.1:18432/v1", api_key_env: RULE_BASED_AGENTS_KEY}
    model_identity:
      source: rule_based
      model: rule-based-memoriser
      # In place of weights: the SHA-256 of ../rule_based/marina.py.
      weights_digest: sha256:04f615cc78da1abf4ff2d1e11e10cf709bb9a68d4200517e044d69297a48dc85
    inference: {temperature: 0, top_p: null, max_tokens: 512, seed: null, tool_choice: auto}

scoring:
  contract: ../executable/scoring-contract.md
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
  requested: false
  require_same_task_ids: true
outputs:
  output_dir: results
  write_task_results: false
  write_eval_manifest: true
  cache_candidate_responses: false
  cache_tool_results: false
