# SPDX-License-Identifier: MIT
"""How each provider counts a call's tokens against its limits.

Requests and replies may hold anything. What cannot be read leaves the estimate in place.
"""

import json
import math
from typing import Any

from .._values import COST_MAX

BYTES_PER_TOKEN = 4
# A picture, a sound or a file is counted by its content and not by its length. This is a guess.
MEDIA_TOKENS = 1600
# The output of a call that sets no bound on it.
UNBOUNDED_OUTPUT = 1024
PROMPT_FIELDS = ("messages", "system", "input", "instructions", "prompt", "tools", "functions",
                 "response_format")
OPENAI_PATHS = "/completions", "/responses", "/embeddings"

Object = dict[str, Any]


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def parse_object(text: bytes) -> Object:
    try:
        return as_object(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def count_in(source: Object, *names: str) -> int | None:
    """Returns the first of these fields that is a count."""
    return next((value for value in map(source.get, names) if type(value) is int and value >= 0),
                None)


def is_media(value: object) -> bool:
    if isinstance(value, str):
        return value.startswith("data:") and ";base64," in value[:100]
    part = as_object(value)
    return "data" in part and (part.get("type") == "base64" or "format" in part)


def guess_prompt(body: Object) -> int:
    size, values = 0, [body.get(name) for name in PROMPT_FIELDS]
    while values:
        value = values.pop()
        if is_media(value):
            size += MEDIA_TOKENS * BYTES_PER_TOKEN
        elif isinstance(value, str):
            size += len(value.encode(errors="replace"))
        elif isinstance(value, dict):
            values += [*value, *value.values()]
        elif isinstance(value, list):
            values += value
        elif value is not None:  # a prompt may be given as the numbers of its tokens
            size += BYTES_PER_TOKEN
    return math.ceil(size / BYTES_PER_TOKEN)


class Tokens:
    """The cost and the output of one call: first its estimates, and then its true figures.

    This class is for a call that runs no model, and its subclasses are for the others.
    """

    runs_model = False
    cost = 1
    output = 0

    def take(self, message: Object) -> None:
        """Takes the body of a reply, or one event of a stream."""

    def figures(self) -> tuple[int, int]:
        return min(self.cost, COST_MAX), min(self.output, COST_MAX)


class OpenAI(Tokens):
    """It counts a call on arrival, even one that fails, and gives nothing back."""

    runs_model = True

    def __init__(self, body: Object, generates: bool) -> None:
        most = count_in(body, "max_completion_tokens", "max_output_tokens", "max_tokens")
        answers = max(count_in(body, "n") or 1, count_in(body, "best_of") or 1) * generates
        self.output = answers * (UNBOUNDED_OUTPUT if most is None else most)
        self.cost = self.on_arrival(guess_prompt(body), answers * (most or 0))

    def on_arrival(self, prompt: int, max_tokens: int) -> int:
        return max(prompt, max_tokens)

    def take(self, message: Object) -> None:
        usage = as_object(as_object(message.get("response", message)).get("usage"))
        prompt = count_in(usage, "prompt_tokens", "input_tokens") or 0
        output = count_in(usage, "completion_tokens", "output_tokens")
        # Whether it counts a call that turns out larger is not documented, so assume that it does.
        self.cost = max(self.cost, prompt + (output or 0))
        if output is None:
            return
        # Some servers put running totals in each chunk of a stream, which may yet be cut short.
        choices = message.get("choices")
        goes_on = isinstance(choices, list) and any(
            "delta" in choice and not choice.get("finish_reason")
            for choice in map(as_object, choices))
        self.output = max(self.output, output) if goes_on else output


class Azure(OpenAI):
    def on_arrival(self, prompt: int, max_tokens: int) -> int:
        return prompt + self.output


class Anthropic(Tokens):
    """It counts the true input and output apart, and most reads of its cache are free."""

    runs_model = True

    def __init__(self, body: Object) -> None:
        self.cost = guess_prompt(body)
        self.output = count_in(body, "max_tokens") or UNBOUNDED_OUTPUT
        self.inputs = {"input_tokens": 0, "cache_creation_input_tokens": 0}
        if "3-5-haiku" in str(body.get("model")):
            self.inputs["cache_read_input_tokens"] = 0

    def take(self, message: Object) -> None:
        usage = as_object(as_object(message.get("message", message)).get("usage"))
        # A stream gives running totals, and an event may leave some of them out.
        for name in self.inputs:
            if (count := count_in(usage, name)) is not None:
                self.inputs[name] = count
                self.cost = sum(self.inputs.values())
        if (output := count_in(usage, "output_tokens")) is not None:
            is_last = message.get("type") == "message" or bool(
                as_object(message.get("delta")).get("stop_reason"))
            self.output = output if is_last else max(self.output, output)


def tokens_for(path: str, body: Object, is_azure: bool) -> Tokens:
    if not body:
        return Tokens()
    # On the clouds that resell Anthropic's models the path differs, and the body names a version.
    if path.endswith("/v1/messages") or "anthropic_version" in body:
        return Anthropic(body)
    if path.endswith(OPENAI_PATHS):
        return (Azure if is_azure else OpenAI)(body, generates=not path.endswith("/embeddings"))
    return Tokens()
