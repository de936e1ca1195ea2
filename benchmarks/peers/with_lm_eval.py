"""The same evaluation in lm-eval."""

import sys

import lm_eval
from lm_eval.tasks import TaskManager

task = {
    "task": "reviews",
    "dataset_path": "csv",
    "dataset_kwargs": {"data_files": {"test": "data.csv"}},
    "test_split": "test",
    "output_type": "generate_until",
    "doc_to_text": "text",
    "doc_to_target": "label",
    "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
}
results = lm_eval.simple_evaluate(
    model="local-chat-completions",
    model_args={
        "model": "model-0",
        "base_url": f"{sys.argv[1]}/chat/completions",
        "num_concurrent": 64,
    },
    tasks=[task],
    # Indexing its thousands of built-in tasks would add seconds that this one does not need.
    task_manager=TaskManager(include_defaults=False),
    apply_chat_template=True,
)
print(results["results"]["reviews"]["exact_match,none"])
