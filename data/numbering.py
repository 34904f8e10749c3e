"""Reads the sentence numbers of MEDEC and MEDIQA-CORR files, whether a note is on many lines or on one."""

import re

_FIRST = re.compile(r"\s*([01])(?:\s*\|)?\s")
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
    rest = _squeeze(text)
    sentences = {}
    while marker := _next_marker(numbered, start, number + 1, many_lines, rest):
        sentences[number] = numbered[start : marker.start()].strip()
        rest = rest[len(said) :] if rest.startswith(said := _squeeze(sentences[number])) else ""
        number, start = number + 1, marker.end()
    return sentences | {number: numbered[start:].strip()}


def _next_marker(numbered: str, start: int, number: int, many_lines: bool, rest: str) -> re.Match[str] | None:
    """Where sentence `number` begins. `rest` is the plain text from `start` on, without spaces."""
    before = r"(?<![^\r\n])[ \t]*" if many_lines else r"(?<!\S)"
    pattern = re.compile(rf"{before}{number}(?:\s*\|)?(?=\s|\Z)")
    if not (first := pattern.search(numbered, start)):
        return None
    # Searching the whole note for each sentence would take quadratic time.
    end = first.end() + _LOOK_AHEAD
    found = list(pattern.finditer(numbered, start, end))
    if rest.startswith(_squeeze(numbered[start:end])):
        return None
    for marker in found if rest else ():
        # The first number that the plain text lacks is a marker.
        up_to, past = _squeeze(numbered[start : marker.start()]), _squeeze(numbered[start : marker.end() + 3])
        if rest.startswith(up_to) and not rest.startswith(past):
            return marker
    return found[0] if many_lines else _by_punctuation(numbered, number, found)


def _by_punctuation(numbered: str, number: int, found: list[re.Match[str]]) -> re.Match[str] | None:
    following = re.compile(rf"[.!?]\s+{number + 1}\s").search(numbered, found[0].end())
    for marker in found:
        after_stop = _SENTENCE_END.search(numbered, max(marker.start() - _LOOK_BACK, 0), marker.start())
        if after_stop and (not following or marker.start() < following.start()):
            return marker
    # MEDEC also breaks sentences in the middle, which is believed if the numbering goes on after it.
    if goes_on := following or re.compile(rf"\s{number + 1}\s").search(numbered, found[0].end()):
        return [marker for marker in found if marker.start() < goes_on.start()][-1]
    return found[0] if number >= _RARE_IN_TEXT or _CAPITALIZED.match(numbered, found[0].end()) else None


def _squeeze(text: str) -> str:
    return "".join(text.split())
