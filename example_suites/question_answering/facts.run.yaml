dataset:
  path: facts.csv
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
  - {name: token_f1, remove_articles: true}
  - name: llm_judge
    model: {id: local/google/flan-t5-base, max_tokens: 4}
    # This small model cannot follow the built-in prompt; it answers this one with a bare number.
    system: null
    prompt: |-
      Sentence 1: {reference}
      Sentence 2: {output}

      On a scale from {min_score} to {max_score}, where {min_score} is "no meaning overlap" and {max_score} is "means the same thing", how closely does the first sentence resemble the second one?
    min_score: 0
    max_score: 5
cache: {mode: replay, path: replies/facts}
gates:
  - {metric: token_f1, min: 0.65}
  - {metric: token_f1, min: 0.8, models: [flan-t5-base]}
  # This judge gives a right answer 4 of 5, so its ceiling is 0.8.
  - {metric: llm_judge, min: 0.6}
