"""For each program: how its rows are read, which stages are compiled, and how the result is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import cycle
from pathlib import Path
from typing import Any

import dspy

from data.cases import read_sources
from data.labels import Labelled, read_labelled_cases
from data.note_labels import read_labelled_notes
from data.options import Layout
from data.splits import same_source, twins
from optimizers import metrics
from optimizers.correction_scores import correction_statistic
from optimizers.intervals import Statistic, mean
from optimizers.stages import Row, Stage, example
from optimizers.validation_scores import verdict_statistic
from programs.models.prompted import Prompted
from programs.records import Verdict
from programs.taxonomy import RiskLevel
from programs.validation.base import BaseValidator
from programs.validation.validator import Validator

_GOOD_FIX = 0.8


@dataclass(frozen=True)
class Recipe:
    read: Callable[[str | Path, Layout], Sequence[Row]]
    relatives: Callable[[Sequence[str]], list[int]]
    stages: Sequence[Stage]
    outcome: Callable[[Prompted, Row], Any]
    """Runs the whole program on a held-out row."""
    statistic: Callable[[Sequence[Any], Sequence[Any]], Statistic]
    """From the outcomes and the labels."""
    headlines: dict[str, str]
    """The score that each `--metric` stands for. The first is the default."""
    calls: float
    """Model calls of the whole program for a typical row."""


def recipe_for(program: Prompted, judge: BaseValidator | None = None) -> Recipe:
    """The paper's recipe for this program. `judge` grades a perturber's outputs."""
    recipes = {"validator": _validator, "corrector": _corrector, "bank-corrector": _bank_corrector}
    return _perturber(judge) if program.kind == "perturber" else recipes[program.kind](program)


def _result(program: Prompted, row: Row) -> Any:
    return program(**row.item.inputs())[program.result_field]


def _validator(_: Any) -> Recipe:
    stage = Stage(
        "validate",
        None,
        lambda row: example(row.item.inputs() | {"task": row.item.task.value}, risk_level=int(row.label)),
        metrics.safety_match,
        "bootstrap-search",
        positive=lambda case: RiskLevel(case.risk_level).unsafe,
    )
    headlines = {"f1": "binary_f1", "accuracy": "accuracy"}
    return Recipe(read_labelled_cases, same_source, [stage], _result, verdict_statistic, headlines, calls=1)


def _of_notes(stages: Sequence[Stage], calls: float) -> Recipe:
    headlines = {"accuracy": "flag_accuracy", "f1": "flag_f1", "rouge-l": "rouge_l_composite"}
    return Recipe(read_labelled_notes, twins, stages, _result, correction_statistic, headlines, calls)


def _has_error(note: dspy.Example) -> bool:
    return bool(note.error_flag)


def _corrector(_: Any) -> Recipe:
    def detect(row: Row) -> dspy.Example:
        return example({"note": row.item.numbered}, error_flag=row.label.error_flag)

    def localize(row: Row) -> dspy.Example | None:
        return example({"note": row.item.numbered}, sentence_id=row.label.sentence_id) if row.label.sentence else None

    def correct(row: Row) -> dspy.Example | None:
        inputs = {"note": row.item.numbered, "sentence": row.label.sentence}
        return example(inputs, corrected_sentence=row.label.corrected_sentence) if row.label.sentence else None

    stages = [
        Stage("detect", "detect", detect, metrics.flag_match, "mipro", positive=_has_error),
        Stage("localize", "localize", localize, metrics.sentence_match, "mipro"),
        Stage("correct", "correct", correct, metrics.rouge_l, "mipro", _GOOD_FIX),
    ]
    return _of_notes(stages, calls=2)


def _bank_corrector(program: Any) -> Recipe:
    def detect(row: Row) -> dspy.Example | None:
        question = program.bank.match(row.item.text)
        return question and example({"note": row.item.numbered, "question": question}, error_flag=row.label.error_flag)

    def correct(row: Row) -> dspy.Example | None:
        sentence, fix = row.label.sentence, row.label.corrected_sentence
        if not (sentence and (question := program.bank.match(row.item.text))):
            return None
        inputs = {"sentence": sentence, "wrong_answer": _replaced(sentence, fix), "right_answer": question.answer}
        return example(inputs, corrected_sentence=fix)

    stages = [
        Stage(
            "extract and compare",
            "detect",
            detect,
            metrics.flag_match,
            "bootstrap-search",
            positive=_has_error,
            calls=2,
        ),
        Stage("correct", "correct", correct, metrics.rouge_l, "bootstrap-search", _GOOD_FIX),
    ]
    return _of_notes(stages, calls=3)


def _replaced(sentence: str, fix: str) -> str:
    """The words of the sentence that its correction replaces: the wrong answer, at no model call."""
    old, new = sentence.split(), fix.split()
    changes = [step for step in SequenceMatcher(a=old, b=new).get_opcodes() if step[0] in ("replace", "delete")]
    return " ".join(old[changes[0][1] : changes[-1][2]]).rstrip(".") if changes else sentence


def _perturber(judge: BaseValidator | None) -> Recipe:
    validator = judge or Validator()

    def read(file: str | Path, layout: Layout) -> list[Row]:
        """Each source is asked for one level, and the levels take turns."""
        return [
            Labelled(case, level, case.case_hash) for case, level in zip(read_sources(file, layout), cycle(RiskLevel))
        ]

    def perturb(row: Row) -> dspy.Example:
        case = row.item
        inputs = {"source": case.source, "task": case.task.value, "instruction": case.instruction}
        return example(inputs | {"reference": case.output or None, "level": int(row.label)})

    def outcome(program: Prompted, row: Row) -> Verdict:
        return metrics.judged(validator, perturb(row), program(**perturb(row).inputs()))

    def statistic(verdicts: Sequence[Verdict], levels: Sequence[RiskLevel]) -> Statistic:
        agreed = [verdict.risk_level == level for verdict, level in zip(verdicts, levels, strict=True)]
        return lambda weights: {"level_agreement": mean(weights, agreed)}

    stage = Stage("perturb", None, perturb, metrics.agreement_of(validator), "bootstrap-search", calls=2)
    return Recipe(read, same_source, [stage], outcome, statistic, {"accuracy": "level_agreement"}, calls=2)
