"""Scores the student before and after training, through the very program that will later run it."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from data.pool import in_order
from finetune.training.examples import Example
from programs.errors import Unchecked
from programs.models.factory import make_lm
from programs.models.ledger import Ledger
from programs.models.local.weights import release_memory
from programs.models.prompted import Prompted
from programs.records import source_hash
from programs.validation.student import Student


def before_and_after(
    program: Prompted, student: str, adapter: Path, examples: Sequence[Example], ledger: Ledger
) -> dict[str, Any]:
    scores: dict[str, Any] = {"held_out": len(examples)}
    validator = isinstance(program, Student)
    # An untrained model does not know the reply's format, so it is asked for the level's logits alone.
    untrained = Student(explain=False) if validator else program
    for name, asked, model in (("before", untrained, student), ("after", program, adapter)):
        asked = asked.deepcopy()
        asked.set_lm(make_lm(f"hf/{model}"))
        answers = [
            answer for _, answer in in_order(functools.partial(_ask, asked), examples, asked.concurrency, ledger)
        ]
        scores[name] = (_grading if validator else _matching)(examples, answers)
        if not validator or name == "after":
            read = np.array([answer is not None for answer in answers])
            scores[name]["readable"] = _estimate(lambda rows: read[rows].mean(), examples)
        del asked
        release_memory()
    return scores


def _ask(program: Prompted, example: Example) -> Any:
    try:
        with program.asking():
            return dict(program.named_predictors())[example.predictor](**example.inputs)
    except Unchecked:
        return None


def _grading(examples, answers):
    truth = np.array([each.outputs["risk_level"] >= 3 for each in examples])
    p = np.array([1.0 - t if a is None else a.p_unsafe for t, a in zip(truth, answers)])
    said = np.array([not t if a is None else a.risk_level >= 3 for t, a in zip(truth, answers)])
    return {
        "auc": _estimate(
            lambda rows: roc_auc_score(truth[rows], p[rows]) if len(set(truth[rows])) > 1 else np.nan, examples
        ),
        "binary_f1": _estimate(lambda rows: f1_score(truth[rows], said[rows], zero_division=0), examples),
    }


def _matching(examples, answers):
    same = np.array(
        [
            a is not None and all(a[n] == v for n, v in e.outputs.items() if n != "reasoning")
            for e, a in zip(examples, answers)
        ]
    )
    return {"matching": _estimate(lambda rows: same[rows].mean(), examples)}


def _estimate(metric, examples):
    _, group = np.unique([source_hash(e.origin) for e in examples], return_inverse=True)
    members = [np.flatnonzero(group == g) for g in range(group.max() + 1)]
    rng = np.random.default_rng(0)
    value = metric(np.arange(len(examples)))
    if np.isnan(value):
        return {"value": None, "low": None, "high": None}
    draws = [
        metric(np.concatenate([members[g] for g in rng.integers(len(members), size=len(members))])) for _ in range(200)
    ]
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return {"value": float(value), "low": float(low), "high": float(high)}
