family: bfcl
stage: eval
eval_config_path: eval_config.yaml
execution_backend: direct
gates:
  - {metric: task_success_rate, min: 0.9, by: turn_policy, models: [rule-based-careful]}
  - {metric: task_success_rate, min: 0.6, bound: lower}
  - {metric: schema_valid_pass_rate, min: 0.85}
