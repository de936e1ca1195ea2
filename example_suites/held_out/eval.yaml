family: bfcl
stage: eval
eval_config_path: eval_config.yaml
execution_backend: direct
gates:
  - {metric: seen_success_rate, min: 0.95}
  - {metric: held_out_success_rate, min: 0.95, models: [rule-based-careful]}
  - {metric: held_out_generalization_gap, max: 0.05, models: [rule-based-careful]}
