#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Sends prompts, one a line, to a chat-completions API within a budget of tokens.

    leaky create llm --quota 30k/min --rate 300req/min --max-active 4
    ./budget.py URL MODEL <prompts
"""

import asyncio
import json
import sys
from typing import Any
from urllib.request import Request, urlopen

import leaky

MAX_TOKENS = 4000

llm = leaky.Bucket("llm")
url, model = sys.argv[1:]


def complete(prompt: str) -> Any:
    body = {"model": model, "max_tokens": MAX_TOKENS,
            "messages": [{"role": "user", "content": prompt}]}
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=300) as response:
        return json.load(response)


async def ask(prompt: str) -> str:
    # Reserve the worst case, a token a byte. If the call fails, that stays charged.
    async with llm.turn(cost=len(prompt.encode()) + MAX_TOKENS) as turn:
        answer = await asyncio.to_thread(complete, prompt)
        turn.cost = answer["usage"]["total_tokens"]
    return str(answer["choices"][0]["message"]["content"])


async def main() -> None:
    prompts = filter(None, map(str.strip, sys.stdin))
    for answer in await asyncio.gather(*map(ask, prompts)):
        print(json.dumps(answer, ensure_ascii=False))


asyncio.run(main())
