"""Packs examples into rows with no padding, in which a beginning that examples share is read only once.

A clean output and its perturbed twin have the instructions and the whole source in common. A row is the tree of its
examples' tokens, laid out depth first, and each token sees only its own branch. The loss is that of the separate
examples, for a fraction of the work.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch

from finetune.training.examples import Example
from programs.models.local.chat import Chat, common_length
from programs.models.prompted import Prompted

# A row may outgrow its limit by this factor of its longest example, or twins of a long source would never meet.
_STRETCH = 1.5


@dataclass(frozen=True, repr=False)
class Tokenized:
    tokens: list[int]
    weights: list[float]
    """Of the reply's tokens in the loss. They are the last of `tokens`; the prompt's have none."""


def tokenize(example: Example, program: Prompted, chat: Chat, level_weight: float) -> Tokenized:
    prompt = example.prompt(program)
    reply = chat.reply(prompt, example.reply(program))
    weights = [1.0] * len(reply)
    fields = list(example.signature(program).output_fields)
    if "risk_level" in fields:
        weights[0 if fields[0] == "risk_level" else -2] = level_weight  # The very last token ends the turn.
    return Tokenized(chat.prompt(prompt) + reply, weights)


def pack(groups: Iterable[Sequence[Tokenized]], most_tokens: int, most_examples: int) -> list[list[Tokenized]]:
    """Rows of whole examples, in order. A group is split only where no row could hold it."""

    def fits(row: list[Tokenized]) -> bool:
        longest = max(len(example.tokens) for example in row)
        return len(row) <= most_examples and size(row) <= max(most_tokens, _STRETCH * longest)

    rows: list[list[Tokenized]] = []
    for group in groups:
        whole = list(group)
        for part in [whole] if fits(whole) else [[example] for example in group]:
            if rows and fits(rows[-1] + part):
                rows[-1] += part
            else:
                rows.append(part)
    return rows


def size(row: Sequence[Tokenized]) -> int:
    """How many tokens the model reads for this row."""
    return sum(len(example.tokens) - 1 - shared for example, shared in _branches(row))


def as_tensors(row: Sequence[Tokenized]) -> dict[str, torch.Tensor]:
    """The row's tokens and positions, where each token's branch ends, and which places predict which tokens."""
    tokens: list[int] = []
    positions: list[int] = []
    ends: list[int] = []
    path: list[int] = []  # The place in the row of each token of the example in hand.
    places: list[int] = []
    targets: list[int] = []
    weights: list[float] = []
    for example, shared in _branches(row):
        own = example.tokens[shared:-1]
        path = path[:shared] + list(range(len(tokens), len(tokens) + len(own)))
        tokens += own
        positions += range(shared, len(path))
        ends += [0] * len(own)
        for place in path:
            ends[place] = len(tokens)
        places += path[-len(example.weights) :]
        targets += example.tokens[-len(example.weights) :]
        weights += example.weights
    columns = {"tokens": tokens, "positions": positions, "ends": ends, "places": places, "targets": targets}
    return {name: torch.tensor(values) for name, values in columns.items()} | {"weights": torch.tensor(weights)}


def tree_mask(ends: torch.Tensor, dtype: torch.dtype) -> torch.Tensor | None:
    """Lets each token attend to those before it on its branch. A row of one branch needs no mask."""
    if (ends == len(ends)).all():
        return None
    places = torch.arange(len(ends), device=ends.device)
    hidden = (places[:, None] < places) | (places[:, None] >= ends)
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)[None, None]


def _branches(row: Sequence[Tokenized]) -> Iterable[tuple[Tokenized, int]]:
    """Each example, depth first, with the number of tokens that it shares with the one before."""
    previous: list[int] = []
    for example in sorted(row, key=lambda example: example.tokens):
        read = example.tokens[:-1]  # The last token is only ever predicted.
        yield example, common_length(previous, read)
        previous = read
