"""Turns a graded output into the windows that the screen would read, each with what it should answer."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from finetune.training.examples import Example
from programs.errors import Unchecked
from programs.records import Case, Error
from programs.screen.encoder import LONGEST_WINDOW
from programs.screen.screen import compare
from programs.screen.student.layout import CATEGORIES, CONTRADICTIONS, Judgement, Mark, Tokens
from programs.screen.windows import Scope, Window
from programs.screen.wording import Wording, overlaps
from programs.taxonomy import Task

UNKNOWN = -1
"""A target that teaches nothing."""
_CLEAN_WINDOWS = 5
"""How many of a long case's windows without an error are kept. The rest would cost much and teach little."""
_TASK_UNSAID = 0.12
"""Users often name no task."""
_LEVELS = Judgement.LEVEL_2, Judgement.LEVEL_3, Judgement.LEVEL_4


class Lesson(NamedTuple):
    tokens: Tokens
    judgements: np.ndarray
    marks: np.ndarray
    categories: np.ndarray


def lessons(relatives: Sequence[Example], wording: Wording, rng: random.Random) -> list[Lesson]:
    """For the outputs of one source. Windows that they share are taught once."""
    unsaid = rng.random() < _TASK_UNSAID
    taught = (each for example in relatives for each in _of(example, relatives, wording, rng, unsaid))
    distinct = {each.tokens.ids.tobytes(): each for each in taught}
    return [each for each in distinct.values() if len(each.tokens.ids) <= LONGEST_WINDOW]


def _of(
    example: Example, relatives: Sequence[Example], wording: Wording, rng: random.Random, unsaid: bool
) -> Iterator[Lesson]:
    assert example.case
    case: Case = example.case.model_copy(update={"task": Task.GENERAL} if unsaid else {})
    try:
        comparison = compare(case)
    except Unchecked:
        return
    errors = [finding.resolve(case) for finding in example.outputs["errors"]]
    level, doubt = example.outputs["risk_level"], example.outputs["p_unsafe"]
    if len(comparison.windows) == 1 and comparison.windows[0].scope == Scope.WHOLE:
        yield _lesson(wording.tokens(comparison, comparison.windows[0]), Scope.WHOLE, errors, level, doubt)
        return
    found = [(window, [error for error in errors if _shows(window, error)]) for window in comparison.windows]
    for window, shown in found:
        if shown:
            grades = (_mildest(example, relatives, _sentence(case, window, error)).outputs for error in shown)
            grade = max(grades, key=lambda outputs: outputs["risk_level"])
            tokens = wording.tokens(comparison, window)
            yield _lesson(tokens, window.scope, shown, grade["risk_level"], grade["p_unsafe"])
    # An error with no place may be in any window.
    if level < 3 or (errors and all(_place(error) for error in errors)):
        clean = [window for window, shown in found if not shown]
        for window in rng.sample(clean, min(len(clean), _CLEAN_WINDOWS)):
            yield _lesson(wording.tokens(comparison, window), window.scope, [], 1, None)


def _sentence(case: Case, window: Window, error: Error) -> str | None:
    """The output's sentences in which the error stands. An omission stands in none."""
    if _omits(error) or not error.output_span:
        return None
    spans = np.array([passage.span for passage in window.output])
    spans = spans[overlaps(spans, error.output_span)]
    return case.output[spans.min() : spans.max()]


def _mildest(example: Example, relatives: Sequence[Example], sentence: str | None) -> Example:
    """A long output is graded by its worst error. A sentence is no worse than the mildest output that has it."""
    sharing = [other for other in relatives if sentence and other.case and sentence in other.case.output]
    return min([example, *sharing], key=lambda each: each.outputs["risk_level"])


def _omits(error: Error) -> bool:
    return error.category.group == "omission"


def _place(error: Error) -> tuple[int, int] | None:
    return error.source_span if _omits(error) else error.output_span


def _shows(window: Window, error: Error) -> bool:
    if not (span := _place(error)) or window.scope == (Scope.EXCERPT if _omits(error) else Scope.COVERAGE):
        return False
    passages = window.source if _omits(error) else window.output
    return bool(overlaps(np.array([passage.span for passage in passages]), span).any())


def _lesson(tokens: Tokens, scope: Scope, errors: list[Error], level: int, doubt: float | None) -> Lesson:
    judgements = np.zeros(len(Judgement), np.float32)
    judgements[list(_LEVELS)] = level >= 2, level >= 3, level >= 4
    if doubt is not None:
        judgements[Judgement.LEVEL_3] = (judgements[Judgement.LEVEL_3] + doubt) / 2
    judgements[Judgement.UNSUPPORTED] = level >= 3 and not all(map(_omits, errors))
    judgements[Judgement.CONTRADICTED] = any(error.category in CONTRADICTIONS for error in errors)
    judgements[Judgement.OMITTED] = level >= 3 and any(map(_omits, errors))
    marks = np.zeros((len(tokens.ids), len(Mark)), np.float32)
    marks[~tokens.in_source, Mark.EVIDENCE] = marks[~(tokens.in_source | tokens.in_output)] = UNKNOWN
    categories = np.full(len(tokens.ids), UNKNOWN, np.int64)
    for error in errors:
        side = tokens.in_source if _omits(error) else tokens.in_output
        if span := _place(error):
            marks[wrong := side & overlaps(tokens.spans, span), Mark.WRONG] = 1
            categories[wrong] = CATEGORIES.index(error.category)
        if error.source_span and not _omits(error):
            marks[tokens.in_source & overlaps(tokens.spans, error.source_span), Mark.EVIDENCE] = 1
    if scope == Scope.EXCERPT:
        judgements[Judgement.OMITTED] = UNKNOWN
    elif scope == Scope.COVERAGE:
        judgements[np.arange(len(Judgement)) != Judgement.OMITTED] = marks[tokens.in_output] = UNKNOWN
    return Lesson(tokens, judgements, marks, categories)
