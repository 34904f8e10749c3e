"""Splits clinical text into sentences, without changing a character of it."""

import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

from programs.records import Span

_WORDS = {
    name: frozenset(words.split())
    for name, words in tomllib.loads(files("programs").joinpath("sentences.toml").read_text("utf-8")).items()
}

_LINE = re.compile(r"[^\r\n\v\f\x85\u2028\u2029]+")
_STOP = re.compile(r"(?<![.!?…])[.!?…]++[\"'”’)\]*]*+(?=\s)|(?<=[a-z]{3})[.!?](?=[A-Z][a-z])")
_SPEAKER = re.compile(r"\[(?:doctor|patient|nurse|clinician|speaker)\w{0,12}\]", re.IGNORECASE)
_NEW_ITEM = re.compile(r"\s*+(?:[-*+–—]\s|[•·▪◦●#|>\[]|\(?(?:\d{1,3}|[a-zA-Z])[.)]\s|[^\W\d][\w /&-]{0,30}:(?:\s|$))")
_LIST_NUMBER = re.compile(r"(?:.*:)?[\s*#(-]*(?:\d{1,3}|[a-zA-Z]|[ivx]{1,4})", re.DOTALL)
_NEXT_WORD = re.compile(r"\s*+[\"'“(*]*+(\w*)")
_DOTTED = re.compile(r"(?:[a-z]{1,2}\d{0,2}\.(?:\d{1,2}\.?)?)+[a-z]{1,2}")
_CONTEXT = 40
_WRAP_WIDTH = 40


def split_sentences(text: str) -> list[Span]:
    """The spans of the sentences, trimmed and in order. A bullet, a table row or a heading is a sentence too."""
    spans = []
    for start, end in _blocks(text):
        speakers = (match.start() for match in _SPEAKER.finditer(text, start, end))
        for left, right in pairwise(sorted({start, end, *speakers, *_sentence_ends(text, start, end)})):
            piece = text[left:right]
            if trimmed := piece.strip():
                left += len(piece) - len(piece.lstrip())
                spans.append((left, left + len(trimmed)))
    return spans


def _blocks(text: str) -> Iterator[Span]:
    """The lines, with hard-wrapped ones joined."""
    start, above = 0, None
    for line in _LINE.finditer(text):
        if above and not (text[above.end() : line.start()] in ("\n", "\r\n", "\r") and _wraps(above[0], line[0])):
            yield start, above.end()
            start = line.start()
        above = line
    yield start, len(text)


def _wraps(above: str, below: str) -> bool:
    above, below = above.strip(), below.strip()
    if not above or not below or above.endswith(("|", ":")) or "\t" in above or _NEW_ITEM.match(below):
        return False
    last = above.rsplit(maxsplit=1)[-1]
    if last.endswith(",") or last in _WORDS["connectives"] or last.lower().removesuffix(".") in _WORDS["titles"]:
        return True
    return len(above) >= _WRAP_WIDTH and (below[0].islower() or below[0].isdigit() or below[0] == "(")


def _sentence_ends(text: str, start: int, end: int) -> Iterator[int]:
    for stop in _STOP.finditer(text, start, end):
        # A bounded look behind keeps the time linear.
        before = text[max(start, stop.start() - _CONTEXT) : stop.start()]
        after = _NEXT_WORD.match(text, stop.end(), end)
        if stop[0] != "." or _full_stop_ends(before, after[1] if after else ""):
            start = stop.end()
            yield start


def _full_stop_ends(before: str, following: str) -> bool:
    if _LIST_NUMBER.fullmatch(before) and (":" not in before or before.endswith(" 1")):
        return False
    # With the stop put back, a space before it leaves an empty last word.
    *_, previous, word = "", *f"{before}.".rsplit(maxsplit=2)
    word = word[:-1].lstrip("([\"'")
    lower = word.lower()
    capitalised = following.istitle() and following[0].isalpha()
    # In capitals, MS, MR and CA are diagnoses.
    if lower in _WORDS["titles"] and (not word.isupper() or lower in ("dr", "mrs")):
        return False
    if lower == "no":
        return not following.isdigit()
    if len(word) == 1 and word.isalpha():
        is_name = word.isupper() and previous[:1].isupper() and following.lower() not in _WORDS["openers"]
        return capitalised and not is_name and following.lower() not in _WORDS["species"]
    if lower in _WORDS["abbreviations"] or _DOTTED.fullmatch(lower):
        return capitalised
    return True
