dataset:
  path: numbers.csv
mapping:
  id: id
  input: question
  context: passage
  expected: answer
prompt: |-
  Read the passage and answer the question.

  {passage}

  Question: {question}
models:
  - {id: local/google/flan-t5-small, label: flan-t5-small, max_tokens: 32}
  - {id: local/google/flan-t5-base, label: flan-t5-base, max_tokens: 32}
metrics:
  - exact_match
  - numeric
cache: {mode: replay, path: replies/numbers}
gates:
  # Twelve answers are in the passage; four need arithmetic, which neither model can do.
  - {metric: numeric, min: 0.65}
