family: bfcl
stage: eval
eval_config_path: eval_config.yaml
execution_backend: direct
gates:
  - {metric: task_success_rate, min: 1, by: category, models: [rule-based-careful]}
  - {metric: task_success_rate, min: 0.7}
  - {metric: tool_execution_success_rate, min: 1}
