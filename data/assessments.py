"""Reads the errors that a physician named in prose, as in MedVAL-Bench's `physician_error_assessment`."""

import json
import re
from contextlib import suppress
from difflib import SequenceMatcher

from programs.records import Case, Error, Span
from programs.validation.medval import CATEGORY_NAME, finding_in

_NEXT_ERROR = re.compile(
    rf"\berror[ \t]*\d+[ \t]*:|^[ \t]*(?:error[:.]|\d+[.)][ \t]|[-*•][ \t]|(?={CATEGORY_NAME.pattern}))", re.I | re.M
)
_NO_ERROR = re.compile(r"\W*+(?:none|n/?a|nan|null|no (?:\w+ ){0,3}errors?(?: \w+)?)?\W*", re.I)
_WORD = re.compile(r"\w+")
_PASTED_WORDS = 6


def named_errors(assessment: str, case: Case) -> list[Error]:
    """Each error once. One that names no category has `other`, and one that quotes nothing has no span."""
    parts = [" ".join(part.split()) for text in _versions(assessment) for part in _NEXT_ERROR.split(text)]
    tidy = Case(source=" ".join(case.source.split()), output=" ".join(case.output.split()))
    errors = [finding_in(part, tidy).resolve(case) for part in dict.fromkeys(parts) if not _NO_ERROR.fullmatch(part)]
    for error in errors:
        if not (error.output_span or error.source_span) and error.category.group != "omission":
            error.output_span = _pasted(error.explanation, case.output)
    return errors


def _versions(assessment: str) -> list[str]:
    """Some cells hold the annotation tool's JSON: a list of texts, which often repeat each other."""
    with suppress(ValueError, RecursionError):
        texts = json.loads(assessment)
        texts = texts.get("text") if isinstance(texts, dict) else texts
        if isinstance(texts, list):
            return [str(text) for text in texts]
    return [assessment]


def _pasted(explanation: str, output: str) -> Span | None:
    """Words of the output that were pasted without quotation marks."""
    words = list(_WORD.finditer(output))
    written, pasted = [word[0].casefold() for word in words], _WORD.findall(explanation.casefold())
    start, _, size = SequenceMatcher(a=written, b=pasted, autojunk=False).find_longest_match()
    return (words[start].start(), words[start + size - 1].end()) if size >= _PASTED_WORDS else None
