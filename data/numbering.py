"""Reads the sentence numbers of MEDEC and MEDIQA-CORR files, whether a note is on many lines or on one."""

import re
from collections import defaultdict

_FIRST = re.compile(r"\s*([01])(?:\s*\|)?\s")
_IN_LINE = re.compile(r"(?<!\S)([0-9]+)(?:\s*\|)?(?=\s|\Z)")
_AT_LINE_START = re.compile(r"(?<![^\r\n])[ \t]*([0-9]+)(?:\s*\|)?(?=\s|\Z)")
_BARE_STOP = re.compile(r"[.!?]\s+\Z")
_SENTENCE_END = re.compile(r"[.!?][\"'”’)\]]*\s+\Z")
_CAPITALIZED = re.compile(r"\s+[A-Z][a-z]")
_LOOK_BACK = 12
_LOOK_AHEAD = 5000
_RARE_IN_TEXT = 10
"""From here up, the next number is unlikely to stand in the last sentence by chance."""


def read_numbered(numbered: str, text: str = "") -> dict[int, str] | None:
    """The sentences by number, or None if there is no numbering.

    A number inside a sentence can look like the next sentence's: "for 2 days". The note's plain `text` settles that
    where the file has it, and otherwise line starts and full stops do.
    """
    if not (first := _FIRST.match(numbered)):
        return None
    number, start = int(first[1]), first.end()
    many_lines = re.search(rf"[\r\n][^\S\r\n]*{number + 1}\b", numbered) is not None
    markers = defaultdict(list)
    for candidate in (_AT_LINE_START if many_lines else _IN_LINE).finditer(numbered, start):
        markers[candidate[1]].append(candidate)
    plain, said = _squeeze(text), 0

    def goes_on_to(end: int) -> bool:
        """Whether the plain text has all that stands from this sentence's start to `end`."""
        return plain.startswith(_squeeze(numbered[start:end]), said)

    sentences = {}
    while found := [marker for marker in markers[str(number + 1)] if marker.start() >= start]:
        end = found[0].end() + _LOOK_AHEAD
        if goes_on_to(found[0].end()) and goes_on_to(end):
            break
        found = [marker for marker in found if marker.end() <= end]
        # The first number that the plain text lacks is a marker.
        lacking = (marker for marker in found if goes_on_to(marker.start()) and not goes_on_to(marker.end() + 3))
        marker = next(lacking, None) if said < len(plain) else None
        if not (marker := marker or (found[0] if many_lines else _by_punctuation(found, markers[str(number + 2)]))):
            break
        sentences[number] = numbered[start : marker.start()].strip()
        said = said + len(_squeeze(sentences[number])) if goes_on_to(marker.start()) else len(plain)
        number, start = number + 1, marker.end()
    return sentences | {number: numbered[start:].strip()}


def _by_punctuation(found: list[re.Match[str]], next_number: list[re.Match[str]]) -> re.Match[str] | None:
    """Which of a number's places begins its sentence, given the places of the number after it."""
    numbered, first = found[0].string, found[0]
    later = [marker for marker in next_number if marker.start() > first.end()]
    later = [marker for marker in later if numbered[marker.end(1) : marker.end(1) + 1].isspace()]
    following = next((marker for marker in later if _after(_BARE_STOP, marker)), None)
    for marker in found:
        if _after(_SENTENCE_END, marker) and (not following or marker.start() < following.start()):
            return marker
    # MEDEC also breaks sentences in the middle, which is believed if the numbering goes on after it.
    if later:
        return [marker for marker in found if marker.start() < (following or later[0]).start()][-1]
    return first if int(first[1]) >= _RARE_IN_TEXT or _CAPITALIZED.match(numbered, first.end()) else None


def _after(stop: re.Pattern[str], marker: re.Match[str]) -> bool:
    return stop.search(marker.string, max(marker.start() - _LOOK_BACK, 0), marker.start()) is not None


def _squeeze(text: str) -> str:
    return "".join(text.split())
