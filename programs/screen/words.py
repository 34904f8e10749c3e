"""Cuts text into words, with abbreviations written out and spoken numbers in digits."""

import re
from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from programs.records import Span
from programs.screen.lexicon import table

_PERIODS = {"7": "days", "52": "weeks", "12": "months"}
# British notes write three days as 3/7. Only the words around it tell that from a date or an eye test.
_PERIOD = (
    r"(?<![\d/])[1-3]?\d/(?:52(?![\d/])|(?:7|12)(?= ?(?:ago|hx|history)\b))"
    r"|(?:(?<=\bfor )|(?<=\bin )|(?<=\bpast )|(?<=\blast ))[1-3]?\d/(?:7|12)(?![\d/])"
)
_WORD = re.compile(
    rf"{_PERIOD}|"
    r"(?:[a-z]\.){1,3}[a-z]\b\.?|[a-z]/[a-z]\b|w/|q\.?\d{1,2}(?:-\d{1,2})?\s?h(?:rs?)?\b|\d{1,2}(?:st|nd|rd|th)\b"
    r"|\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15}(?:\.\d{1,15})?|(?<![\w.])\.\d{1,15}"
    r"|x(?=\d)|[^\W\d_][^\W_]{0,60}(?:['’][a-z]{1,2}\b)?|[,;:?%()/|⋅↑↓]"
    r"|(?<![-=/])(?<!SURE)[<>≤≥](?==? ?\d)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d*\.?\d+")
_EVERY = re.compile(r"q(\d+)(?:-(\d+))?\s?h(?:rs?)?")


class Word(NamedTuple):
    """A word in lower case. The words of one abbreviation share its span."""

    text: str
    start: int
    end: int
    rewritten: bool = False

    @property
    def number(self) -> float | None:
        return float(self.text) if _NUMBER.fullmatch(self.text) else None


def with_decimal_points(text: str) -> str:
    """Speech recognition takes the "point" of "seven point two" for a full stop. No character changes its place."""
    return _misheard_point().sub(r"\1 ⋅ ", text)


def read_words(text: str, span: Span) -> list[Word]:
    matches = list(_WORD.finditer(text, *span))
    capitals = _capitals(set() if text[slice(*span)].isupper() else {match[0].lower() for match in matches})
    written = [word for match in matches for word in _written_out(match, capitals)]
    spoken = [word.text for word in written]
    words, at = [], 0
    while at < len(written):
        value, end = _spoken_number(spoken, at)
        words.append(Word(f"{value:.10g}", written[at].start, written[end - 1].end, True) if end > at else written[at])
        at = max(end, at + 1)
    return words


def _capitals(sentence: set[str]) -> dict[str, str]:
    """The short forms in capitals that a sentence with these words can hold. Amid capitals, AS is a word."""
    fitting = (forms for words, forms in table("abbreviations")["beside"].items() if sentence & set(words.split()))
    return reduce(or_, fitting, table("abbreviations")["capitals"])


def _written_out(match: re.Match[str], capitals: dict[str, str]) -> Iterator[Word]:
    word = match[0].lower().replace("’", "'")
    if word[0].isalpha():
        word = word.replace(".", "")
    elif len(word) > 1:
        word = word.replace(",", "")
    long_form = capitals.get(match[0].replace(".", "")) or table("abbreviations")["any_case"].get(word)
    if every := _EVERY.fullmatch(word):
        long_form = f"every {' to '.join(filter(None, every.groups()))} hours"
    elif word[0].isdigit() and "/" in word:
        count, period = word.split("/")
        long_form = f"{count} {_PERIODS[period]}"
    elif word.endswith("n't"):
        long_form = f"{word[:-3]} not"
    if long_form:
        yield from (Word(part, *match.span(), True) for part in re.split("[ -]", long_form))
    else:
        yield Word(word.partition("'")[0], *match.span())


@cache
def _number_words() -> dict[str, int]:
    numbers = table("measures")["numbers"]
    ones = {word: value for value, word in enumerate(numbers["ones"].split())}
    tens = {word: 10 * value for value, word in enumerate(numbers["tens"].split(), 2)}
    return ones | tens | {f"{word[:-1]}ies": value for word, value in tens.items()}


@cache
def _misheard_point() -> re.Pattern[str]:
    number, digit = "|".join(_number_words()), "|".join(list(_number_words())[:10])
    return re.compile(rf"\b({number}) \. (?=(?:{digit})\b(?! (?:time|minute|hour|day|week|month|year)))")


def _spoken_number(words: list[str], at: int) -> tuple[float, int]:
    """The number spoken from `at` on, and where it ends. It ends at `at` if there is none."""
    whole, end = _whole_number(words, at)
    if words[end : end + 1] == ["point"]:
        digits, stop = "", end + 1
        while len(digits) < 4 and (part := _below_hundred(words, stop))[1] > stop:
            digits, stop = digits + str(part[0]), part[1]
        if digits:
            return float(f"{whole}.{digits}"), stop
    if end > at and words[end : end + 3] == ["and", "a", "half"]:
        return whole + 0.5, end + 3
    if words[at] == "half":
        return 0.5, at + 1 + (words[at + 1 : at + 2] in (["a"], ["an"]))
    return whole, end


def _whole_number(words: list[str], at: int, scales: tuple[str, ...] = ("thousand", "hundred")) -> tuple[int, int]:
    if not scales:
        return _below_hundred(words, at)
    value, end = _whole_number(words, at, scales[1:])
    if words[at : at + 2] == ["a", scales[0]]:
        end += 1
    if words[end : end + 1] == [scales[0]]:
        after = end + 1 + (words[end + 1 : end + 2] == ["and"])
        rest, stop = _whole_number(words, after, scales[1:])
        if words[stop : stop + 1] == [scales[0]]:  # The speaker began again: "six hundred six hundred".
            rest, stop = 0, after
        return (value or 1) * 10 ** (len(scales) + 1) + rest, stop if stop > after else end + 1
    if scales == ("hundred",) and (0 < value < 10 or value in (19, 20)):
        # People say "one forty" for 140, "one oh four" for 104, and "nineteen sixty" for 1960.
        zero = words[end : end + 1] == ["oh"]
        rest, stop = _below_hundred(words, end + zero)
        if rest and (rest < 10) == zero:
            return 100 * value + rest, stop
    return value, end


def _below_hundred(words: list[str], at: int) -> tuple[int, int]:
    first, second = ([_number_words().get(word) for word in words[at : at + 2]] + [None, None])[:2]
    if first is None:
        return 0, at
    return (first + second, at + 2) if first >= 20 and second and second < 10 else (first, at + 1)
