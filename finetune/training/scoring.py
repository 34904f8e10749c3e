"""Scores the student before and after training, through the very program that will later run it."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data.pool import in_order
from finetune.training.examples import Example, families
from optimizers.intervals import Statistic, difference, intervals, mean, of_share
from optimizers.validation_scores import score_verdicts, verdict_statistic
from programs.errors import Unchecked
from programs.models.factory import make_lm
from programs.models.ledger import Ledger
from programs.models.local.weights import release_memory
from programs.models.prompted import Prompted
from programs.records import Verdict
from programs.validation.student import Student


def before_and_after(
    program: Prompted, student: str, adapter: Path, examples: Sequence[Example], ledger: Ledger
) -> dict[str, Any]:
    """Each metric with its interval: before, after, the paired gain, and for a validator the trivial baseline."""
    groups = families(examples)
    scores: dict[str, Any] = {"held_out": len(examples)}
    if isinstance(program, Student):
        # An untrained model does not know the reply's format, so it is asked for the level's logits alone.
        first = _answers(Student(explain=False), student, examples, ledger)
        last = _answers(program, adapter, examples, ledger)
        levels = [example.outputs["risk_level"] for example in examples]
        scores |= compared(first, last, levels, groups)
        read = [verdict.status == "checked" for verdict in last]
        (readable,) = intervals(lambda weights: {"readable": mean(weights, read)}, groups).values()
        scores["after"]["readable"] = of_share(readable, len(examples))
        return scores
    before, after = (_agreement(_answers(program, model, examples, ledger), examples) for model in (student, adapter))
    scores |= _paired(before, after, groups)
    for side in ("before", "after"):
        scores[side] = {name: of_share(share, len(examples)) for name, share in scores[side].items()}
    return scores


def compared(
    first: Sequence[Verdict] | None, last: Sequence[Verdict], levels: Sequence[int], groups: Sequence[int]
) -> dict[str, Any]:
    """A validator's scores beside the trivial baseline and, if it could judge then, beside those before training."""
    before = verdict_statistic(first, levels) if first else None
    baseline = score_verdicts(last, levels, groups)["baselines"]["always_unsafe"]
    return {"baseline": baseline} | _paired(before, verdict_statistic(last, levels), groups)


def _paired(before: Statistic | None, after: Statistic, groups: Sequence[int]) -> dict[str, Any]:
    named = {"before": before, "after": after, "gain": before and difference(after, before)}
    return {name: intervals(statistic, groups) for name, statistic in named.items() if statistic}


def _answers(program: Prompted, model: str | Path, examples: Sequence[Example], ledger: Ledger) -> list[Any]:
    release_memory()
    program = program.deepcopy()
    program.set_lm(make_lm(f"hf/{model}"))
    return [answer for _, answer in in_order(functools.partial(_ask, program), examples, program.concurrency, ledger)]


def _ask(program: Prompted, example: Example) -> Any:
    """A validator's verdict, or the answer of one of the corrector's predictors, or None if that is unreadable."""
    if example.case:
        return program(**example.case.inputs()).verdict
    try:
        with program.asking():
            return dict(program.named_predictors())[example.predictor](**example.inputs)
    except Unchecked:
        return None


def _agreement(answers: Sequence[Any], examples: Sequence[Example]) -> Statistic:
    read = [answer is not None for answer in answers]
    matching = [
        answer is not None
        and all(answer[name] == value for name, value in example.outputs.items() if name != "reasoning")
        for answer, example in zip(answers, examples, strict=True)
    ]
    return lambda weights: {"matching": mean(weights, matching), "readable": mean(weights, read)}
