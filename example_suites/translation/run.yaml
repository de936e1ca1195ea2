dataset:
  path: sentences.csv
mapping:
  id: id
  input: english
  context: language
  expected: translation
  answer_delimiter: "|"
prompt: "Translate English to {language}: {english}"
models:
  - {id: local/google/flan-t5-small, label: flan-t5-small, max_tokens: 64}
  - {id: local/google/flan-t5-base, label: flan-t5-base, max_tokens: 64}
metrics:
  - bleu
  - chrf
  - {name: chrf, label: chrf++, word_order: 2}
cache: {mode: replay, path: replies}
gates:
  - {metric: bleu, min: 0.2}
  - {metric: chrf, min: 0.45, by: language}
  - {metric: chrf, min: 0.48, bound: lower, models: [flan-t5-base]}
  # Each model loops on one sentence until it runs out of tokens. More would be a regression.
  - {metric: truncated_rate, max: 0.025}
