dataset:
  path: reviews.csv
mapping:
  id: id
  input: text
  expected: label
prompt: |-
  Review: {text}
  Is this review positive or negative?
models:
  - {id: local/google/flan-t5-small, label: flan-t5-small, max_tokens: 8}
  - {id: local/google/flan-t5-base, label: flan-t5-base, max_tokens: 8}
  - {id: "python/word_list:classify", label: word-list}
metrics:
  - {name: accuracy, labels: [positive, negative]}
  - {name: f1, labels: [positive, negative]}
statistics:
  baseline: word-list
cache: {mode: replay, path: replies}
gates:
  # Half the reviews are positive, so guessing scores 0.5. Every model must clearly beat that.
  - {metric: accuracy, min: 0.5, bound: lower}
  - {metric: f1, min: 0.72, models: [flan-t5-small]}
  - {metric: f1, min: 0.78, models: [flan-t5-base]}
  # A good mean must not hide a bad language.
  - {metric: accuracy, min: 0.7, by: language, models: [flan-t5-small, flan-t5-base]}
