"""Estimates a compile's calls and cost before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import dspy

from optimizers.search import Search
from programs.models.remote import import_litellm

_CHARACTERS_PER_TOKEN = 4
_INSTRUCTION_TOKENS = 350
_REPLY_TOKENS = 200
_PROPOSAL_CALLS = 12


@dataclass(frozen=True)
class Estimate:
    calls: int
    input_tokens: int
    output_tokens: int
    dollars: float | None

    def __str__(self) -> str:
        cost = "at no listed price" if self.dollars is None else f"about ${self.dollars:,.2f}"
        return (
            f"Estimate: up to about {self.calls:,} calls, with {self.input_tokens:,} tokens in "
            f"and {self.output_tokens:,} out, {cost}."
        )


def estimate(searches: Sequence[Search], held_out_calls: float, lm: dspy.BaseLM) -> Estimate:
    """`held_out_calls` is what one program needs for the held-out rows. Repeated prompts make the real count lower."""
    calls, tokens = 0.0, 0.0
    for search in searches:
        case = fmean(len(str(example.inputs().toDict())) for example in search.train) / _CHARACTERS_PER_TOKEN
        bare = _INSTRUCTION_TOKENS + case
        demos = min(search.demos, len(search.pool)) * (case + _REPLY_TOKENS)
        proposals = _PROPOSAL_CALLS + search.candidates if search.optimizer in ("mipro", "gepa") else 0
        trials = search.trials * len(search.val) * search.stage.calls
        held_out = held_out_calls / len(searches)
        stage_calls = len(search.pool) * search.stage.calls + proposals + trials + 2 * held_out
        calls += stage_calls
        # A candidate carries half of the demos on average, and a proposal reads about ten examples.
        tokens += stage_calls * bare + (trials / 2 + held_out) * demos + proposals * 10 * case
    return Estimate(
        round(calls), round(tokens), round(calls * _REPLY_TOKENS), _price(lm, tokens, calls * _REPLY_TOKENS)
    )


def _price(lm: dspy.BaseLM, input_tokens: float, output_tokens: float) -> float | None:
    """From the price list that ships with LiteLLM. A batch costs half."""
    provider, _, name = lm.model.partition("/")
    if provider == "hf" or getattr(lm.engine, "address", None):
        return None
    prices = import_litellm().model_cost
    price = prices.get(lm.model) or prices.get(name) or {}
    if "input_cost_per_token" not in price:
        return None
    dollars = input_tokens * price["input_cost_per_token"] + output_tokens * price.get("output_cost_per_token", 0)
    return float(dollars / 2 if provider == "batch" else dollars)
