"""Turns a prompt into tokens, the same way for training and for serving."""

import functools
from collections.abc import Sequence
from typing import Any

from dspy import lm15
from dspy.adapters.base import Prompt

from programs.errors import UsageError

_NO_THINKING = "{%- set enable_thinking = false -%}"


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        # In the template itself, so that a server that loads a saved student builds the same prompt.
        tokenizer.chat_template = _NO_THINKING + tokenizer.get_chat_template().removeprefix(_NO_THINKING)
        self.tokenizer = tokenizer
        self._length_of = functools.lru_cache(maxsize=32)(self._opening_length)

    def prompt(self, prompt: Prompt | lm15.Request) -> list[int]:
        return self._encode(self._render(_turns(prompt)))

    def fixed_length(self, prompt: Prompt | lm15.Request) -> int:
        """How many tokens come before the last message's text."""
        return self._length_of(tuple(_turns(prompt)[:-1]))

    def reply(self, prompt: Prompt, reply: str) -> list[int]:
        """The tokens with which the model writes `reply` after `prompt`, and stops."""
        opening = self._render(_turns(prompt))
        before, whole = self._encode(opening), self._encode(opening + reply + self.tokenizer.eos_token)
        if whole[: len(before)] != before:
            raise UsageError("This model's tokenizer joins the prompt's last token to the reply. Name another model.")
        return whole[len(before) :]

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def _opening_length(self, earlier: tuple[tuple[str, str], ...]) -> int:
        one, other = (self._encode(self._render([*earlier, ("user", text)])) for text in "a{")
        return common_length(one, other)

    def _render(self, turns: Sequence[tuple[str, str]]) -> str:
        messages = [{"role": role, "content": text} for role, text in turns]
        return str(self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    """The length of the beginning that two sequences share."""
    differ = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differ, min(len(one), len(other)))


def _turns(prompt: Prompt | lm15.Request) -> list[tuple[str, str]]:
    system = [("system", str(prompt.system))] if prompt.system else []
    return system + [(message.role, message.text or "") for message in prompt.messages]
