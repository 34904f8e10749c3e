"""Changes that leave the meaning alone, so that a difference from the source is no sign of an error."""

import random
import re
from collections.abc import Iterator
from itertools import pairwise

from programs.perturbation.draft import Change, Draft
from programs.perturbation.lexicon import entries, mentions, table


def rewordings(draft: Draft, rng: random.Random) -> Iterator[Change]:
    """Abbreviations, synonyms, brand names, spelled numbers and units. They may overlap."""
    phrases = table("phrases")
    for term, match in mentions(draft.text):
        # "Pulmonary hypertension" is no "pulmonary high blood pressure", and "Tylenol PM" no "acetaminophen PM".
        qualified = re.search(
            r"(?:pulmonary|portal|ocular|intracranial|heat) $", draft.text[: match.start()][-14:], re.I
        )
        if not qualified and not re.match(r" (?:[A-Z]{2}\b|#|No\b|\d\b|with codeine)", draft.text[match.end() :]):
            yield from _to_another(draft, match.span(), term.names, rng)
    for names in entries(phrases["same"]):
        # In lower case an abbreviation may be another word, and "normal" fits where its long form does not.
        forms = (
            f"(?-i:{name})" if name.isupper() else name for name in names if name not in ("normal", "before", "ED")
        )
        for _, span, _ in draft.find(f"(?<!high )(?:{'|'.join(forms)})"):
            yield from _to_another(draft, span, names, rng)
    for old, new in entries(phrases["one_way"], ">"):
        for _, span, _ in draft.find(f"{old}(?= {{finding}})" if old in ("denies", "denied", "possible") else old):
            yield from draft.swap(span, new)
    for units in entries(phrases["units"]):
        for _, span, _ in draft.find(rf"(?<=\d )(?:{'|'.join(units)})(?! ?Hg)"):
            yield from _to_another(draft, span, units, rng)
    for number, word in enumerate(phrases["numbers"].split(), 2):
        counted = "(?= (?:hours|days|weeks|months|years|children|tablets|episodes|mg|milligrams))"
        for _, span, _ in draft.find(rf"(?<!\bto )(?<!\bor )(?<!ty )(?:{number}|{word}){counted}"):
            yield from _to_another(draft, span, (str(number), word), rng)


def reorderings(draft: Draft) -> Iterator[Change]:
    """Two items of a list, or two sentences that tell no story, change places."""
    for _, span, match in draft.find(
        r"(?:(?<=, )|(?<=denies )|(?<=history of ))({finding})(, | and | or )({finding})(?=[,.])"
    ):
        yield Change(*span, match[3] + match[2] + match[1])
    for first, second in pairwise(draft.sentences):
        gap = draft.text[first.end : second.start]
        timeless = not any(
            each.has(r"was|were|had|did|will|\w{3,}ed|{others}|\w+-year-old") for each in (first, second)
        )
        after = [each for each in draft.sentences if each.start > second.start][:1]
        sided = any(each.has("left|right") for each in (first, second))
        if timeless and not sided and "\n" not in gap and all(each.stands_alone for each in (first, second, *after)):
            yield Change(first.start, second.end, second.text + gap + first.text)


def trimmings(draft: Draft) -> Iterator[Change]:
    """A sentence with nothing clinical in it, or a normal examination finding, goes."""
    for sentence, change in draft.removals():
        if sentence.has(table("phrases")["idle"]) and not sentence.terms and not sentence.has("{negation}|but"):
            yield change


def paddings(draft: Draft, rng: random.Random) -> Iterator[Change]:
    """A sentence comes in that repeats a claim, in the frame that an invented one takes."""
    if draft.affirmed:
        yield from draft.additions(rng.choice(draft.affirmed).stated(rng))


def _to_another(draft: Draft, span: tuple[int, int], names: tuple[str, ...], rng: random.Random) -> Iterator[Change]:
    if others := [name for name in names if name.casefold() != draft.text[slice(*span)].casefold()]:
        yield from draft.swap(span, rng.choice(others))
