#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Sends prompts, one a line, to a chat-completions API within a budget of tokens.

    leaky create llm --quota 30k/min --rate 300req/min --max-active 4
    ./budget.py URL MODEL <prompts
"""

import asyncio
import json
import sys

import httpx
import leaky
import leaky.httpx

MAX_TOKENS = 4000

url, model = sys.argv[1:]


def estimate(request: httpx.Request) -> int:
    """The worst case, a token a byte. If the call fails, that stays charged."""
    return len(request.content) + MAX_TOKENS


def tokens(response: httpx.Response) -> int | None:
    return int(response.json()["usage"]["total_tokens"]) if response.is_success else None


async def ask(client: httpx.AsyncClient, prompt: str) -> str:
    response = await client.post(url, json={"model": model, "max_tokens": MAX_TOKENS,
                                            "messages": [{"role": "user", "content": prompt}]})
    response.raise_for_status()
    return str(response.json()["choices"][0]["message"]["content"])


async def main() -> None:
    prompts = filter(None, map(str.strip, sys.stdin))
    async with leaky.httpx.AsyncClient(leaky.Bucket("llm"), cost=estimate, true_cost=tokens,
                                       timeout=300) as client:
        for answer in await asyncio.gather(*(ask(client, prompt) for prompt in prompts)):
            print(json.dumps(answer, ensure_ascii=False))


asyncio.run(main())
