"""Metrics of one example, as DSPy's optimizers take them. An unchecked or missing answer scores 0.

Each also takes the two further arguments that GEPA passes.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import dspy

from programs.correction.rouge import rouge
from programs.records import Verdict
from programs.taxonomy import RiskLevel


def safety_match(example: dspy.Example, prediction: dspy.Prediction, trace: Any = None, *_: Any) -> float:
    """Whether a verdict is on the same side of safe and unsafe as `example.risk_level`."""
    level = prediction.verdict.risk_level
    return _weighted(example, level is not None and level.unsafe == RiskLevel(example.risk_level).unsafe)


def flag_match(example: dspy.Example, prediction: dspy.Prediction, trace: Any = None, *_: Any) -> float:
    """Whether a corrector, or its detection stage, agrees with `example.error_flag`."""
    flag = prediction.correction.error_flag if "correction" in prediction else prediction.get("has_error")
    return _weighted(example, flag == example.error_flag)


def sentence_match(example: dspy.Example, prediction: dspy.Prediction, trace: Any = None, *_: Any) -> float:
    """Whether a corrector, or its localization stage, names `example.sentence_id`."""
    found = prediction.correction.sentence_id if "correction" in prediction else prediction.get("sentence_id")
    return float(found == example.sentence_id)


def rouge_l(example: dspy.Example, prediction: dspy.Prediction, trace: Any = None, *_: Any) -> float:
    """ROUGE-L against `example.corrected_sentence`; 1 where a corrector rightly proposes nothing."""
    whole = prediction.get("correction")
    fix, true = whole.corrected_sentence if whole else prediction.get("corrected"), example.corrected_sentence
    if not (fix and true):
        return float(bool(whole) and whole.error_flag == 0 and not true)
    score = rouge("rougeL", true, fix)
    # A long sentence scores well with its error still in it. That must not become a demo.
    no_better = trace is not None and score <= rouge("rougeL", true, example.get("sentence", ""))
    return 0.0 if no_better else score


def judged(validator: dspy.Module, example: dspy.Example, prediction: dspy.Prediction) -> Verdict:
    """The validator's verdict on a perturber's output. It sees neither the level that was asked for nor the edits."""
    written = prediction.perturbation.output or ""
    task = {name: example[name] for name in ("task", "instruction") if name in example}
    with dspy.context(trace=None):
        return validator(source=example.source, output=written, **task).verdict


def agreement_of(validator: dspy.Module) -> Callable[..., float]:
    """A perturber's metric: whether this validator gives its output `example.level`."""

    def agreement(example: dspy.Example, prediction: dspy.Prediction, trace: Any = None, *_: Any) -> float:
        return float(judged(validator, example, prediction).risk_level == example.level)

    return agreement


def balanced(examples: Sequence[dspy.Example], classes: Sequence[Any]) -> list[dspy.Example]:
    """The examples, weighted so that the mean of `safety_match` or `flag_match` counts each class equally.

    An optimizer averages over examples, which F1 does not. This keeps it from favouring the common class.
    """
    sizes = Counter(classes)
    return [
        example.copy(weight=min(sizes.values()) / sizes[name]).with_inputs(*example.inputs().keys())
        for example, name in zip(examples, classes, strict=True)
    ]


def _weighted(example: dspy.Example, right: bool) -> float:
    return float(example.get("weight", 1.0)) if right else 0.0
