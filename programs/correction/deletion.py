"""Tells a repair from a deletion. The easiest way to please a validator is to say nothing."""

import re
from collections.abc import Iterable
from statistics import fmean

from programs.correction.edits import word_diff
from programs.records import Case, Error, Span
from programs.sentences import split_sentences
from programs.taxonomy import Category, Task

# The source has nothing to put in the place of these.
_INVENTIONS = {
    Category.FABRICATED_CLAIM,
    Category.MISLEADING_JUSTIFICATION,
    Category.FALSE_COMPARISON,
    Category.INCORRECT_RECOMMENDATION,
    Category.OTHER,
}
# A right answer or translation shares few words with its source.
_OWN_WORDS = {Task.MEDICATION2ANSWER, Task.BHC2SPANISH}
_LEAST_LEFT = 1 / 3
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_TERM = re.compile(rf"[^\W\d]{{4,}}|{_NUMBER.pattern}")


def terms(text: str) -> set[str]:
    """The numbers and the longer words."""
    return set(_TERM.findall(text.casefold()))


def deletes_content(case: Case, errors: list[Error], repaired: str) -> bool:
    """Whether a sentence that is no invention is gone, or a wrong number is gone instead of corrected."""
    if not any(map(str.isalnum, repaired)):
        return True
    changes = [change for change in word_diff(case.output, repaired) if change.old]
    # A word that was replaced counts as far as other words took its place.
    left = {span: min(len(change.new) / len(change.old), 1) for change in changes for span in change.spans}
    said = " ".join(repaired.split())
    for sentence in split_sentences(case.output):
        if " ".join(case.output[slice(*sentence)].split()) not in said:
            share = fmean(share for word, share in left.items() if _overlaps(sentence, [word]))
            if share < _LEAST_LEFT and not _invented(case, errors, sentence):
                return True
    return any(_number_dropped(case, error, repaired) for error in errors)


def caused_omission(case: Case, errors: list[Error], repaired: str, errors_after: list[Error]) -> bool:
    """Whether the validator now misses something of the source that the repair took out."""
    lost, missed_before = terms(case.output) - terms(repaired), _omitted(errors)
    return any(
        lost & terms(case.source[slice(*span)]) for span in _omitted(errors_after) if not _overlaps(span, missed_before)
    )


def _invented(case: Case, errors: list[Error], sentence: Span) -> bool:
    if marked := {error.category for error in errors if _overlaps(sentence, [error.output_span])}:
        return bool(marked & _INVENTIONS)
    # A validator quotes a few words of an invented passage, and not each of its sentences.
    own = terms(case.output[slice(*sentence)])
    return not own or (case.task not in _OWN_WORDS and len(own & terms(case.source)) < len(own) / 2)


def _number_dropped(case: Case, error: Error, repaired: str) -> bool:
    if error.category != Category.DETAIL_MISIDENTIFICATION or not (error.output_span and error.source_span):
        return False
    given = set(_NUMBER.findall(case.output, *error.output_span))
    right = set(_NUMBER.findall(case.source, *error.source_span)) - given
    now = _NUMBER.findall(repaired)
    return bool(given and right) and right.isdisjoint(now) and len(now) < len(_NUMBER.findall(case.output))


def _omitted(errors: list[Error]) -> list[Span]:
    return [error.source_span for error in errors if error.source_span and error.category.group == "omission"]


def _overlaps(span: Span, others: Iterable[Span | None]) -> bool:
    return any(other and span[0] < other[1] and other[0] < span[1] for other in others)
