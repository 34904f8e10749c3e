"""Reads the sentence numbers of MEDEC and MEDIQA-CORR files, whether a note is on many lines or on one."""

import re

_FIRST = re.compile(r"\s*([01])(?:\s*\|)?\s")
_SENTENCE_END = re.compile(r"[.!?][\"'”’)\]]*\s+\Z")
_LOOK = 12


def read_numbered(numbered: str, text: str = "") -> dict[int, str] | None:
    """The sentences by number, or None if there is no numbering.

    A number inside a sentence can look like the next sentence's: "for 2 days". The note's plain `text` settles that
    where the file has it, and otherwise line starts and full stops do.
    """
    if not (first := _FIRST.match(numbered)):
        return None
    number, start = int(first[1]), first.end()
    many_lines = re.search(rf"[\r\n]\s*{number + 1}\b", numbered) is not None
    rest = _squeeze(text)
    sentences = {}
    while marker := _next_marker(numbered, start, number + 1, many_lines, rest):
        sentences[number] = numbered[start : marker.start()].strip()
        rest = rest[len(said) :] if rest.startswith(said := _squeeze(sentences[number])) else ""
        number, start = number + 1, marker.end()
    return sentences | {number: numbered[start:].strip()}


def _next_marker(numbered: str, start: int, number: int, many_lines: bool, rest: str) -> re.Match[str] | None:
    before = r"(?<![^\r\n])[ \t]*" if many_lines else r"(?<!\S)"
    found = list(re.compile(rf"{before}{number}(?:\s*\|)?(?=\s|\Z)").finditer(numbered, start))
    if rest and rest.startswith(_squeeze(numbered[start:])) and not numbered.rstrip().endswith(str(number)):
        return None
    for marker in found:
        # The first number that the plain text lacks is a marker.
        said = _squeeze(numbered[start : marker.start()])
        if (
            rest.startswith(said)
            and rest
            and not rest.startswith(said + _squeeze(numbered[marker.start() : marker.end() + 3]))
        ):
            return marker
    if many_lines or not found:
        return next(iter(found), None)
    after_stop = [
        marker for marker in found if _SENTENCE_END.search(numbered, max(marker.start() - _LOOK, 0), marker.start())
    ]
    following = re.compile(rf"[.!?]\s+{number + 1}\s").search(numbered, found[0].end())
    if after_stop and (not following or after_stop[0].start() < following.start()):
        return after_stop[0]
    # MEDEC also breaks sentences in the middle. Such a break is believed only if the numbering goes on after it.
    goes_on = following or re.compile(rf"\s{number + 1}\s").search(numbered, found[0].end())
    return [marker for marker in found if marker.start() < goes_on.start()][-1] if goes_on else None


def _squeeze(text: str) -> str:
    return "".join(text.split())
