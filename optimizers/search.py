"""Runs one of DSPy's optimizers on one stage."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import dspy
from dspy.utils.callback import BaseCallback

from data.pool import in_order
from optimizers.stages import Stage
from programs.errors import RunStopped
from programs.models.ledger import Ledger

_NEVER = 10**9  # Failures are counted in the ledger; DSPy's own limit would discard a whole evaluation.
_FINALISTS = 5

# DSPy's threads outlive an interrupted search, and with it `_silence`. They log each failure with its example.
logging.getLogger("dspy.utils.parallelizer").addFilter(lambda _record: not dspy.settings.get("searching"))


@dataclass(frozen=True)
class Search:
    """One stage's optimization."""

    stage: Stage
    optimizer: str
    module: dspy.Module
    train: Sequence[dspy.Example]
    val: Sequence[dspy.Example]
    demos: int
    candidates: int
    by_f1: bool
    seed: int
    concurrency: int

    @property
    def pool(self) -> list[dspy.Example]:
        """The examples that demos come from: none for GEPA, and for a yes-or-no stage both classes in turn."""
        if self.optimizer == "gepa" or not self.demos:
            return []
        ordered = list(self.train)
        if positive := self.stage.positive:
            sides = [[case for case in ordered if positive(case) == side] for side in (True, False)]
            ordered = [case for pair in zip_longest(*sides) for case in pair if case is not None]
        return ordered[: max(3 * self.demos, 24)]

    @property
    def trials(self) -> int:
        """About how many times the search scores a candidate on the validation rows."""
        extra = {"bootstrap-search": 3, "mipro": self.candidates + 1, "gepa": 2}
        return 0 if self.optimizer == "bootstrap" else self.candidates + extra[self.optimizer]

    def score(self, module: dspy.Module, examples: Sequence[dspy.Example]) -> list[float | None]:
        """The metric of each example, or None where a call waits for a batch."""
        scored = in_order(lambda case: self.stage.metric(case, module(**case.inputs())), examples, self.concurrency)
        return [score for _, score in scored]

    def run(self) -> dspy.Module:
        """The best version of the module. The teacher's replies for the pool are expected in the journal."""
        proposals = _Proposals()
        writer = dspy.settings.lm.copy(temperature=1.0)
        writer.proposes = True
        failure = None
        with _silence(), dspy.context(callbacks=[proposals], searching=True):
            try:
                finalists = self._optimize(writer)
            except KeyboardInterrupt:
                Ledger.current().stop(RunStopped("The run was stopped."))
                raise
            except Exception as error:
                failure = type(error).__name__
        Ledger.current().pause(0)
        if failure or (proposals.failed and not proposals.answered):
            raise RunStopped(
                f"The {self.optimizer} optimizer failed on the {self.stage.name} stage ({failure or 'no proposal'}). "
                "Its model may be failing, or too weak to propose instructions. Nothing was saved."
            )
        return max(finalists, key=self._f1) if self.by_f1 and len(finalists) > 1 else finalists[0]

    def _optimize(self, writer: dspy.BaseLM) -> list[dspy.Module]:
        """The optimizer's choice, then its runners-up."""
        shared = {
            "metric": self.stage.metric,
            "metric_threshold": self.stage.demo_threshold,
            "max_bootstrapped_demos": self.demos,
            "max_labeled_demos": 0,  # A label alone has no reasoning to show.
            "max_errors": _NEVER,
        }
        if self.optimizer == "bootstrap":
            return [dspy.BootstrapFewShot(**shared).compile(self.module, trainset=self.pool)]
        if self.optimizer == "gepa":
            gepa = dspy.GEPA(
                self._feedback,
                max_metric_calls=self.trials * len(self.val),
                reflection_lm=writer,
                num_threads=self.concurrency,
                track_stats=True,
                seed=self.seed,
            )
            best = gepa.compile(self.module, trainset=list(self.train), valset=list(self.val))
            return [best, *best.detailed_results.candidates]
        if self.optimizer == "mipro":
            mipro = dspy.MIPROv2(
                **shared, prompt_model=writer, auto=None, num_candidates=self.candidates, num_threads=self.concurrency
            )
            best = mipro.compile(
                self.module,
                trainset=self.pool or list(self.train),
                valset=list(self.val),
                num_trials=self.trials - 1,
                minibatch=False,
                program_aware_proposer=False,
                seed=self.seed,
            )
        else:
            search = dspy.BootstrapFewShotWithRandomSearch(
                **shared, num_candidate_programs=self.candidates, num_threads=self.concurrency
            )
            best = search.compile(self.module, trainset=self.pool, valset=list(self.val))
        return [best, *(candidate["program"] for candidate in best.candidate_programs[:_FINALISTS])]

    def _feedback(self, case: dspy.Example, prediction: dspy.Prediction, *_: Any) -> dspy.Prediction:
        score = self.stage.metric(case, prediction)
        truth = ", ".join(f"{name} = {value}" for name, value in case.labels().items() if name != "weight")
        return dspy.Prediction(score=score, feedback=f"Score {score:.2f}. Expected: {truth or 'the level asked for'}.")

    def _f1(self, module: dspy.Module) -> float:
        """True F1 on the validation rows, whose replies the search has left in the journal."""
        assert self.stage.positive
        right = [bool(score) for score in self.score(module, self.val)]
        hits = sum(is_right and self.stage.positive(case) for is_right, case in zip(right, self.val, strict=True))
        return 2 * hits / (2 * hits + right.count(False) or 1)


class _Proposals(BaseCallback):
    """Counts the calls that propose instructions, since the optimizers carry on when all of them fail."""

    answered = failed = 0

    def on_module_end(self, call_id: str, outputs: Any, exception: Exception | None = None) -> None:
        if getattr(dspy.settings.lm, "proposes", False):
            self.failed += exception is not None
            self.answered += exception is None


class _Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


@contextmanager
def _silence() -> Iterator[None]:
    """The optimizers print and log whole examples, which are patient text."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with redirect_stdout(_Discard()), redirect_stderr(_Discard()):
            yield
    finally:
        logging.disable(before)
