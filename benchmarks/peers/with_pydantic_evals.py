"""The same evaluation in pydantic-evals, asking through the OpenAI SDK."""

import csv
import sys
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

client = AsyncOpenAI(base_url=sys.argv[1])


async def ask(text):
    messages = [{"role": "user", "content": text}]
    completion = await client.chat.completions.create(model="model-0", messages=messages)
    return completion.choices[0].message.content


with Path("data.csv").open(newline="") as file:
    cases = [
        Case(name=row["id"], inputs=row["text"], expected_output=row["label"])
        for row in csv.DictReader(file)
    ]
dataset = Dataset(name="reviews", cases=cases, evaluators=[EqualsExpected()])
print(dataset.evaluate_sync(ask, max_concurrency=64, progress=False).averages().assertions)
