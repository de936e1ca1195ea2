"""The floor of the LiteLLM route: send each row, compare the reply, and keep nothing."""

import asyncio
import csv
import sys
from pathlib import Path

import litellm


async def main(base_url):
    with Path("data.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    waiting, right = iter(rows), []

    async def work():
        for row in waiting:
            messages = [{"role": "user", "content": row["text"]}]
            completion = await litellm.acompletion(
                "openai/model-0", messages, api_base=base_url, temperature=0
            )
            right.append(completion.choices[0].message.content == row["label"])

    await asyncio.gather(*(work() for _ in range(64)))
    print(sum(right) / len(rows))


asyncio.run(main(sys.argv[1]))
