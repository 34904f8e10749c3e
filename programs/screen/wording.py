"""Words a window for the student, and remembers where each token came from."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from programs.errors import RunStopped
from programs.records import Span
from programs.screen.document import Document, Passage
from programs.screen.hints import Comparison, Marks
from programs.screen.student.layout import Hint, Tokens
from programs.screen.windows import Window

_NOISE = re.compile(r"\*+|</?UN(?:SURE|IN)/?>|\b(?:um+|uh+)\b ?,?|\[(doctor|patient)\w*\]", re.IGNORECASE)


class Wording:
    """The encoder's tokenizer. A marker such as [SEP] in a text is read as an unknown word."""

    def __init__(self, folder: Path) -> None:
        if not (file := folder / "tokenizer.json").is_file():
            raise RunStopped(f"{folder} has no {file.name}.")
        self._tokenizer = Tokenizer.from_file(str(file))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._start, self._end, self._unknown = self._tokenizer.encode("[CLS][SEP][UNK]", add_special_tokens=False).ids

    def tokens(self, comparison: Comparison, window: Window) -> Tokens:
        source = self._side(comparison.source, window.source, comparison.source_marks(window), english=True)
        output = self._side(comparison.output, window.output, comparison.output_marks(window), not comparison.spanish)
        output.hints[:, Hint.OUTPUT] = 1
        parts = _marker(self._start), source, _marker(self._end), output, _marker(self._end)
        tokens = Tokens(*map(np.concatenate, zip(*parts, strict=True)))
        tokens.hints[:, comparison.window_hints(window)] = 1
        return tokens

    def _side(self, document: Document, passages: Sequence[Passage], marks: Marks, english: bool) -> Tokens:
        text, origins = "", []
        for piece, span in (piece for passage in passages for piece in _pieces(document.text, passage, english)):
            text += piece
            kept = piece == document.text[slice(*span)]
            origins += [(at, at + 1) for at in range(*span)] if kept else [span] * len(piece)
        encoded = self._tokenizer.encode(text, add_special_tokens=False)
        # A token's offsets take in the space before it.
        places = [(min(end - len(text[start:end].lstrip()), end - 1), end - 1) for start, end in encoded.offsets]
        spans = np.array([(origins[first][0], origins[last][1]) for first, last in places], np.int64).reshape(-1, 2)
        hints = np.zeros((len(spans), len(Hint)), np.float32)
        first, last = passages[0].span[0], passages[-1].span[1]
        for span, hint, value in marks:
            if span[0] < last and span[1] > first:
                hints[overlaps(spans, span), hint] = value
        ids = [self._unknown if token in (self._start, self._end) else token for token in encoded.ids]
        return Tokens(np.array(ids, np.int64), hints, spans)


def overlaps(spans: np.ndarray, span: Span) -> np.ndarray:
    return (spans[:, 0] < span[1]) & (spans[:, 1] > span[0])


def _marker(token: int) -> Tokens:
    return Tokens(np.array([token], np.int64), np.zeros((1, len(Hint)), np.float32), np.zeros((1, 2), np.int64))


def _pieces(text: str, passage: Passage, english: bool) -> Iterator[tuple[str, Span]]:
    """The passage with short forms written out, without fillers and markup, and closed like a sentence."""
    at, end = passage.span
    edits = {match.span(): f"{match[1]}:" if match[1] else "" for match in _NOISE.finditer(text, at, end)}
    if english:
        rewritten = groupby((word for word in passage.words if word.rewritten), key=lambda word: word[1:3])
        for span, words in rewritten:
            edits[span] = " " * text[span[0] - 1 : span[0]].isalnum() + " ".join(word.text for word in words)
    for span, edit in sorted(edits.items()):
        if span[0] >= at:
            yield from ((text[at : span[0]], (at, span[0])), (edit, span))
            at = span[1]
    yield text[at:end], (at, end)
    yield " " if text[end - 1] in ".?!:;," else ". ", (end, end)
