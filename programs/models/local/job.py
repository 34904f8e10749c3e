"""A request that waits for the model, and which of the waiting requests run together."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dspy import lm15

from programs.models.ledger import Ledger

if TYPE_CHECKING:
    from llguidance import LLMatcher

# With Qwen3-4B these keep a batch's activations under 2 GB and its keys and values under 8 GB.
_READ_TOKENS = 16_384
_HELD_TOKENS = 49_152
_PADDING = 0.15


@dataclass(eq=False, repr=False)
class Job:
    request: lm15.Request
    prompt: list[int]
    fixed: int
    """How many of the prompt's first tokens come before the case, and so repeat from request to request."""
    limit: int
    """The most tokens to write."""
    grammar: "LLMatcher | None"
    ledger: Ledger
    written: list[int] = field(default_factory=list)
    logprobs: list[lm15.TokenLogprob] = field(default_factory=list)
    outcome: Future[lm15.FinishReason] = field(default_factory=Future)


def next_batch(waiting: list[Job]) -> list[Job]:
    """The oldest job, so that none starves, with those nearest to it in length."""
    batch = waiting[:1]
    for job in sorted(waiting[1:], key=lambda job: abs(len(job.prompt) - len(waiting[0].prompt))):
        if _fits([*batch, job]):
            batch.append(job)
    return batch


def _fits(batch: list[Job]) -> bool:
    lengths, limits = [len(job.prompt) for job in batch], [job.limit for job in batch]
    longest = max(lengths)
    return (
        len(batch) * longest <= _READ_TOKENS
        and len(batch) * (longest + max(limits)) <= _HELD_TOKENS
        # Padding is wasted reading. Long replies repay it, since a batch writes each token in one pass.
        and longest - min(lengths) <= _PADDING * longest + min(limits)
    )
