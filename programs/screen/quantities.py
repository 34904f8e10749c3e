"""Reads the numbers of a sentence, with their units, and its dosing frequencies."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from programs.screen.lexicon import table
from programs.screen.words import Word

FREQUENCY = "frequency"
BASIS = "basis"
BARE = "number"
_TIMES = {"once": 1.0, "twice": 2.0}
# A month is four weeks to a clinician, and 154 lb is 70 kg.
_TOLERANCE = {"duration": 0.08, "weight": 0.02}


class Quantity(NamedTuple):
    """A value in its dimension's base unit, read from `words[first:end]`."""

    dimension: str
    value: float
    written: float | None
    """The number as it stands in the text, if one does."""
    first: int
    end: int


def same_value(dimension: str, first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_TOLERANCE.get(dimension, 1e-4))


def read_quantities(words: list[Word]) -> Iterator[Quantity]:
    texts = [word.text for word in words] + [""] * 4
    at = 0
    while at < len(words):
        found = _basis(texts, at) or _frequency(texts, words, at) or _amount(texts, words, at)
        if found:
            yield found
        at = found.end if found else at + 1


@cache
def unit_names() -> dict[str, tuple[str, float]]:
    return {
        name: (dimension, size)
        for dimension, units in table("measures")["units"].items()
        for names, size in units.items()
        for name in names.split()
    }


@cache
def _by_name(section: str) -> dict[str, float]:
    return {name: value for names, value in table("measures")[section].items() for name in names.split()}


def _basis(texts: list[str], at: int) -> Quantity | None:
    """What follows the unit of a rate: "/kg/min" is another dose than "per hour"."""
    value, end = 1.0, at
    while (
        texts[at - 1] in unit_names() and texts[end] in ("/", "per", "a", "an") and texts[end + 1] in _by_name("bases")
    ):
        value, end = value * _by_name("bases")[texts[end + 1]], end + 2
    return Quantity(BASIS, value, None, at, end) if end > at else None


def _amount(texts: list[str], words: list[Word], at: int) -> Quantity | None:
    number = words[at].number
    dimension, size = unit_names().get(texts[at + 1], (BARE, 1))
    if texts[at : at + 2] == ["couple", "of"] and unit_names().get(texts[at + 2], ("",))[0] == "duration":
        return Quantity("duration", 2 * unit_names()[texts[at + 2]][1], None, at, at + 3)
    if number is None:
        in_words = texts[at] in ("a", "an", "next", "last", "past") and texts[at - 1] in ("in", "for", "about", "the")
        return Quantity(dimension, size, None, at, at + 2) if in_words and dimension == "duration" else None
    if texts[at : at + 3] == ["1", "/", "2"]:
        dimension, size = unit_names().get(texts[at + 3], (BARE, 1))
        return Quantity(dimension, size / 2, 0.5, at, at + 3 + (dimension != BARE))
    return Quantity(dimension, number * size, number, at, at + 1 + (dimension != BARE))


def _frequency(texts: list[str], words: list[Word], at: int) -> Quantity | None:
    """Doses a day, from "twice a day", "3 times weekly", "every 8 hours", "each morning" and their like."""
    number, times, end = words[at].number, 1.0, at
    if texts[at] in _TIMES:
        times, end = _TIMES[texts[at]], at + 1
    elif number is not None and texts[at + 1] in ("times", "time", "x"):
        times, end = number, at + 2
    counted, lead = end > at, texts[end]
    if lead in ("every", "each") and end + 1 < len(words):
        # A range counts by its longest gap: "every 4 to 6 hours" is every 6 hours.
        last = end + 3 if texts[end + 2] == "to" else end + 1 + texts[end + 2][:1].isdigit()
        gap = 2 if texts[end + 1] == "other" else words[min(last, len(words) - 1)].number
        dimension, size = unit_names().get(texts[last + 1], (BARE, 1))
        if gap and dimension == "duration":
            return Quantity(FREQUENCY, times / gap / size, gap, at, last + 2)
    follows_dose = texts[at - 1] in unit_names() or texts[at - 1][:1].isdigit()
    led = lead in ("every", "each", "per") or (lead in ("a", "/", "at") and (counted or follows_dose))
    end += led or texts[end : end + 2] == ["at", "bedtime"]
    if texts[end] in _by_name("periods") and (end > at or texts[end].endswith("ly")):
        twice = (
            texts[end] == "morning"
            and texts[end + 1] == "and"
            and set(texts[end + 2 : end + 4]) & set(_by_name("periods"))
        )
        return Quantity(FREQUENCY, (2 if twice else times) / _by_name("periods")[texts[end]], number, at, end + 1)
    return None
