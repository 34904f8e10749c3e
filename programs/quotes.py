"""Finds the words that a model quoted."""

import re

from programs.records import Span

_WORDS = re.compile(r"\w+")
_ELLIPSIS = re.compile(r"\.{3}|…")
# ASCII and Latin letters only: scripts without spaces have no word boundary to respect.
_INSIDE = re.compile(r"(?<=[0-9A-Za-zÀ-ɏ])(?=[0-9A-Za-zÀ-ɏ])|(?<=\d[.,])(?=\d)|(?<=\d)(?=[.,]\d)")


def locate(quote: str | None, text: str) -> Span | None:
    """The span of `quote` in `text`, or None if its words are not there.

    Models tidy what they quote, so case, spacing and the marks between words may differ, and an ellipsis may skip
    some. A quote never matches part of a word or number: "5 mg" is not in "25 mg" or "0.5 mg".
    """
    quote = (quote or "").strip()
    if not _WORDS.search(quote):
        return None
    if span := _search(re.escape(quote), text, 0):
        return span
    spans: list[Span] = []
    for words in filter(None, map(_WORDS.findall, _ELLIPSIS.split(quote))):
        if not (span := _search(r"(?i:" + r"\W+".join(words) + ")", text, spans[-1][1] if spans else 0)):
            return None
        spans.append(span)
    return spans[0][0], spans[-1][1]


def _search(pattern: str, text: str, start: int) -> Span | None:
    words = re.compile(pattern)
    while match := words.search(text, start):
        if not any(_INSIDE.match(text, end) for end in match.span()):
            return match.span()
        start = match.start() + 1
    return None
