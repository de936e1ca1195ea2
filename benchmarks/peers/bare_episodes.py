"""The floor for two-turn tasks: send both requests, compare the call, and keep nothing."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(base_url):
    shape = json.loads(Path("requests.json").read_bytes())
    waiting, right = iter(shape["boats"]), []

    async def ask(session, messages):
        body = {**shape["body"], "messages": messages}
        async with session.post(f"{base_url}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]

    async def work(session):
        for boat in waiting:
            messages = [shape["system"], {"role": "user", "content": f"Look up boat {boat}."}]
            message = await ask(session, messages)
            call = message["tool_calls"][0]
            right.append(json.loads(call["function"]["arguments"]) == {"boat_id": boat})
            result = {"role": "tool", "tool_call_id": call["id"], "content": shape["result"]}
            await ask(session, [*messages, message, result])

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(64)))
    print(sum(right) / len(right))


asyncio.run(main(sys.argv[1]))
