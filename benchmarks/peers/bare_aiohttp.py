"""The floor: send each row, compare the reply, and keep nothing."""

import asyncio
import csv
import sys
from pathlib import Path

import aiohttp


async def main(base_url):
    with Path("data.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    waiting, right = iter(rows), []

    async def work(session):
        for row in waiting:
            body = {"model": "model-0", "messages": [{"role": "user", "content": row["text"]}]}
            async with session.post(f"{base_url}/chat/completions", json=body) as response:
                completion = await response.json()
            right.append(completion["choices"][0]["message"]["content"] == row["label"])

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(64)))
    print(sum(right) / len(rows))


asyncio.run(main(sys.argv[1]))
