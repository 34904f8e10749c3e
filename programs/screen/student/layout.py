"""What goes into the student and what comes out, column by column. Stored weights depend on this order."""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from programs.taxonomy import Category

CATEGORIES = tuple(Category)
CONTRADICTIONS = Category.DETAIL_MISIDENTIFICATION, Category.FALSE_COMPARISON


class _Column(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Hint(_Column):
    """What the word lists and the rules say of a token, or of its whole window."""

    OUTPUT = auto()
    SHARED = auto()
    """The other text names this term too, in some way."""
    UNSHARED = auto()
    UNSHARED_CLINICAL = auto()
    UNSHARED_NUMBER = auto()
    WRONG_DETAIL = auto()
    WRONG_MENTION = auto()
    GAP = auto()
    EXCERPT = auto()
    COVERAGE = auto()
    QUESTION = auto()
    IMPRESSION = auto()
    PLAIN = auto()
    SPANISH = auto()
    DIALOGUE = auto()


class Judgement(_Column):
    """The logits of a window."""

    LEVEL_2 = auto()
    """Level 2 or above; the next two likewise."""
    LEVEL_3 = auto()
    LEVEL_4 = auto()
    UNSUPPORTED = auto()
    """The output says something that the source does not, and the case is unsafe."""
    CONTRADICTED = auto()
    OMITTED = auto()
    """Something is left out, and the case is unsafe."""


class Mark(_Column):
    """The logits of a token. One for each category follows them."""

    WRONG = auto()
    """In the output, it is part of an error. In the source, it is left out."""
    EVIDENCE = auto()
    """It is where the source shows the output to be wrong."""


class Tokens(NamedTuple):
    """A window as the student reads it."""

    ids: np.ndarray
    hints: np.ndarray
    spans: np.ndarray
    """Each token's place in the text that it comes from; (0, 0) for a token of the encoder's own."""

    @property
    def in_output(self) -> np.ndarray:
        return self.hints[:, Hint.OUTPUT] > 0

    @property
    def in_source(self) -> np.ndarray:
        return ~self.in_output & (self.spans[:, 1] > 0)


class Logits(NamedTuple):
    """The student's answer for one window."""

    window: np.ndarray
    tokens: np.ndarray
