"""Turns the student's marks into errors that a clinician can act on."""

from collections.abc import Iterator

import numpy as np

from programs.records import Error, Span
from programs.screen.document import Document
from programs.screen.encoder import Answer
from programs.screen.evidence import related_span
from programs.screen.hints import Comparison
from programs.screen.reading import Reading
from programs.screen.student.layout import CATEGORIES, CONTRADICTIONS, Judgement, Mark
from programs.screen.wording import overlaps
from programs.taxonomy import Category

_MARKED, _EVIDENT, _DOUBTED = 0.0, -1.0, -1.0
"""The logits from which a token is an error, a token is evidence, and a window is worth looking into."""
_SHOULDER = 1.2
"""How far under its peak's logit a mark goes on."""
_OMISSIONS = np.array([category.group == "omission" for category in CATEGORIES])


def find_errors(reading: Reading) -> list[Error]:
    """The firm errors and the marked ones. The riskiest window always gives one, so that a flag has a place."""
    comparison, firm = reading.comparison, reading.firm_errors
    ranked = sorted(reading.answers, key=lambda answer: -answer.risk)
    found = list(firm)
    for answer in ranked:
        must = answer is ranked[0] and not firm
        if must or answer.risk > _DOUBTED:
            for error in _marked(comparison, answer, must):
                # A rule's account of the same words is the more exact.
                by_rule = (each for each in comparison.mismatches if error.output_span and _repeats(error, each))
                found.append(next(by_rule, error))
    errors: list[Error] = []
    for error in sorted(found, key=lambda error: not error.output_span):
        if (error in firm and not error.output_span) or not any(_repeats(error, known) for known in errors):
            errors.append(error)
    return errors


def _marked(comparison: Comparison, answer: Answer, must: bool) -> Iterator[Error]:
    wrong = np.where(answer.judged, answer.logits.tokens[:, Mark.WRONG], -np.inf)
    while must or wrong.max() > _MARKED:
        run = _run(wrong)
        yield (_misstatement if answer.tokens.in_output[run][0] else _omission)(comparison, answer, run)
        wrong[run], must = -np.inf, False


def _run(logits: np.ndarray) -> slice:
    """The tokens around the highest logit that are marked too, or nearly as high."""
    peak = int(logits.argmax())
    (low,) = np.nonzero(logits < min(logits[peak] - _SHOULDER, _MARKED))
    return slice(low[low < peak].max(initial=-1) + 1, low[low > peak].min(initial=len(logits)))


def _misstatement(comparison: Comparison, answer: Answer, run: slice) -> Error:
    source, output = comparison.source, comparison.output
    span, category = _words(answer, run, output), _category(answer, run, ~_OMISSIONS)
    evidence = np.where(answer.tokens.in_source, answer.logits.tokens[:, Mark.EVIDENCE], -np.inf)
    explanation = f'The source does not seem to support "{output.quote(span)}".'
    if evidence.max() > _EVIDENT:
        known: Span | None = (shown := _words(answer, _run(evidence), source))
        if category in CONTRADICTIONS or answer.logits.window[Judgement.CONTRADICTED] > 0:
            explanation = f'"{output.quote(span)}" seems to conflict with the source: "{source.quote(shown)}".'
    else:
        claim = next((each for each in answer.window.output if each.span[1] > span[0]), answer.window.output[-1])
        known = None if comparison.spanish else related_span(claim, source)
    return Error(category=category, explanation=explanation, output_span=span, source_span=known)


def _omission(comparison: Comparison, answer: Answer, run: slice) -> Error:
    span = _words(answer, run, comparison.source)
    explanation = f'The output seems to leave out "{comparison.source.quote(span)}".'
    return Error(category=_category(answer, run, _OMISSIONS), explanation=explanation, source_span=span)


def _category(answer: Answer, run: slice, allowed: np.ndarray) -> Category:
    return CATEGORIES[np.where(allowed, answer.logits.tokens[run, len(Mark) :].sum(0), -np.inf).argmax()]


def _words(answer: Answer, run: slice, document: Document) -> Span:
    """The tokens' span, widened to whole words and without the punctuation at its ends."""
    spans = answer.tokens.spans[run]
    span = int(spans.min()), int(spans.max())
    passages = answer.window.output if answer.tokens.in_output[run][0] else answer.window.source
    said = (word for passage in passages for word in passage.words if word.text not in ",;:?()|")
    words = np.array([(word.start, word.end) for word in said]).reshape(-1, 2)
    if not len(touched := words[overlaps(words, span)]):
        return next((passage.span for passage in passages if passage.span[1] >= span[1]), passages[-1].span)
    return int(touched.min()), int(touched.max())


def _repeats(error: Error, known: Error) -> bool:
    """Whether it marks the same words of the output or, for an omission, words of the source that are accounted for."""
    one, other = (error.output_span, known.output_span) if error.output_span else (error.source_span, known.source_span)
    return bool(one and other and one[0] < other[1] and other[0] < one[1])
