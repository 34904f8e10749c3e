"""Small edits to a text: applying those that a model wrote, and finding them again as a diff."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from programs.errors import Unchecked
from programs.quotes import locate
from programs.records import Record, Span

_LONG = 4000
_RUN = 4


class Edit(Record):
    """Words of a text, and what takes their place."""

    quote: str
    replacement: str


class Change(NamedTuple):
    """A run of words, and what became of it. `old` equals `new` where nothing changed."""

    old: list[str]
    new: list[str]
    spans: list[Span]
    """Of each old word."""


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    """The text with every edit made and no other character changed. One edit that has no sure place fails them all."""
    pieces, done = [], 0
    for start, end, replacement in sorted({_place(edit, text) for edit in edits}):
        if start < done:
            raise Unchecked("bad_edit", "Two quotes overlap. Make one edit of them.")
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


def _place(edit: Edit, text: str) -> tuple[int, int, str]:
    quote = edit.quote.strip()
    if not (span := _exact(quote, text)):
        raise Unchecked("bad_edit", "A quote is not in the output. Copy whole words, character for character.")
    start, end = span
    if _exact(quote, text[end:]):
        raise Unchecked("bad_edit", "A quote stands in the output more than once. Quote more of the words around it.")
    # Space at a quote's edge goes with it, as when a whole line is removed.
    before, _, after = edit.quote.partition(quote)
    start -= len(before) * text.endswith(before, 0, start)
    end += len(after) * text.startswith(after, end)
    return start, end, edit.replacement


def _exact(quote: str, text: str) -> Span | None:
    """A loose match is good enough to point at words, but not to replace them. Only the spacing may differ."""
    span = locate(quote, text)
    return span if span and text[slice(*span)].split() == quote.split() else None


def word_diff(old: str, new: str) -> list[Change]:
    """The whole of both texts, in order."""
    spans = [word.span() for word in re.finditer(r"\S+", old)]
    before, after = [old[start:end] for start, end in spans], new.split()
    return [
        Change(before[start:end], after[new_start:new_end], spans[start:end])
        for start, end, new_start, new_end in _steps(before, after)
    ]


def _steps(before: list[str], after: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Common words make a diff quadratic, so a long text is first aligned by runs of words, which are rare."""
    if len(before) + len(after) <= _LONG:
        yield from (step[1:] for step in SequenceMatcher(a=before, b=after, autojunk=False).get_opcodes())
        return
    runs = [[" ".join(words[at : at + _RUN]) for at in range(len(words))] for words in (before, after)]
    for kind, start, end, new_start, new_end in SequenceMatcher(a=runs[0], b=runs[1]).get_opcodes():
        if kind == "equal":
            yield start, end, new_start, new_end
        else:
            gap = SequenceMatcher(a=before[start:end], b=after[new_start:new_end])
            for _, left, right, new_left, new_right in gap.get_opcodes():
                yield start + left, start + right, new_start + new_left, new_start + new_right
