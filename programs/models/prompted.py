"""The base of every program that asks a language model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dspy
from dspy.dsp.utils.settings import main_thread_config

from programs.errors import UsageError
from programs.models.adapter import StrictAdapter
from programs.models.factory import concurrency_of, fingerprint
from programs.program import Program
from programs.records import digest


class Prompted(Program):
    """Holds its own model, since optimizers drop `set_lm`. Without one it uses DSPy's configured model."""

    kind: str
    """The program's name, as `optimizers.compile` and an artifact's manifest give it."""
    lm: dspy.BaseLM | None = None
    adapter: StrictAdapter = StrictAdapter()

    @property
    def model(self) -> dspy.BaseLM:
        own = next((predictor.lm for predictor in self.predictors() if predictor.lm), None)
        if lm := own or self.lm or dspy.settings.lm:
            return lm
        raise UsageError(f"The {self.kind} needs a language model. Name one with --model, or pass lm=make_lm(NAME).")

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.model.model}"

    @property
    def concurrency(self) -> int:
        return concurrency_of(self.model)

    def set_lm(self, lm: dspy.BaseLM) -> None:
        self.lm = lm  # Not on the predictors, whose state is saved: an artifact must hold no model.

    def identity(self) -> dict[str, Any]:
        prompts = [
            self.adapter.format(
                predictor.signature, predictor.demos, dict.fromkeys(predictor.signature.input_fields, "")
            )
            for predictor in self.predictors()
        ]
        texts = [[prompt.system, *(turn.text for turn in prompt.messages)] for prompt in prompts]
        return super().identity() | {"prompts": digest(texts), "model": fingerprint(self.model)}

    @contextmanager
    def asking(self) -> Iterator[None]:
        """The settings under which predictors run: this model, the strict adapter, and nothing that keeps text."""
        # DSPy's process-wide trace would keep the last 10,000 cases. An optimizer's own trace is left alone.
        trace = None if dspy.settings.trace is main_thread_config["trace"] else dspy.settings.trace
        with dspy.context(
            lm=self.model, adapter=self.adapter, trace=trace, disable_history=True, warn_on_type_mismatch=False
        ):
            yield


def chain_of_thought(signature: type[dspy.Signature], reasoning: str) -> dspy.ChainOfThought:
    """A predictor that writes its reasoning first, as described."""
    field = dspy.OutputField(desc=reasoning)
    field.annotation = str
    return dspy.ChainOfThought(signature, rationale_field=field)
