"""Checks the details that encoders miss: numbers, units, frequencies, sides and other either-or words.

One rule serves them all. A detail belongs to the terms around it, and it is wrong when the source gives
those terms another value.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from programs.records import Error, Span
from programs.screen.document import Document, Passage
from programs.screen.evidence import related_span
from programs.screen.quantities import BARE, BASIS, FREQUENCY, read_quantities, same_value
from programs.screen.terms import CLINICAL, Term
from programs.taxonomy import Category

_DECAY = 0.85
_PAST_A_BREAK = 0.35
_MARGIN = 0.35
_NOT_A_MEASURE = re.compile(
    r"\b\d{1,4}[/-]\d{1,2}[/-]\d{2,4}\b|\b\d{1,2}/(?:19|20)\d\d\b(?! ?m)|\b\d{1,2}:\d\d\b"
    r"|(?<=\d/)10\b|(?<=out of )(?:10|ten)\b|(?<=call )(?:911|999|111)\b|(?<=[A-Z])\d?-\d{1,2}\b(?! ?(?:mg|mcg|g)\b)"
)
"""A date, a time, the scale of a pain score, an emergency number, or part of a name such as COVID-19."""
_FACTS_ONLY = ("order", "course", "direction", "level", "result")
"""A question that asks about one of these does not claim it."""
_SEVERITIES = ["mild", "moderate", "severe"]
_NOT_BEFORE_A_SIDE = frozenset({"that", "is", "was", "are", "you", "i", "he", "she", "they", "have", "has", "be"})


@dataclass(slots=True)
class Detail:
    """One value of a dimension, such as "left" of side or 25 of mass."""

    dimension: str
    value: str | float
    span: Span
    context: dict[str, float]
    """How strongly it is tied to each nearby term."""
    written: float | None = None
    asserted: bool = True


def wrong_details(source: Document, output: Document) -> Iterator[Error]:
    facts = _Facts(source)
    for passage in output.passages:
        for detail in _details(passage, output.text):
            if not detail.asserted:
                continue
            quoted = output.quote(detail.span)
            if rival := facts.rival(detail):
                explanation = f'The output says "{quoted}" where the source says "{source.quote(rival.span)}".'
                yield Error(
                    category=_category(detail, rival),
                    explanation=explanation,
                    output_span=detail.span,
                    source_span=rival.span,
                )
            elif facts.lacks(detail):
                related = related_span(passage, source)
                yield Error(
                    category=Category.DETAIL_MISIDENTIFICATION if related else Category.FABRICATED_CLAIM,
                    explanation=f'The source does not give "{quoted}".',
                    output_span=detail.span,
                    source_span=related,
                )


def unmatched_numbers(source: Document, output: Document) -> Iterator[Span]:
    """The output's numbers that are nowhere in the source in any unit, dates and vague ones included."""
    known = [quantity for passage in source.passages for quantity in read_quantities(passage.words)]
    numbers = {quantity.written for quantity in known} | {(quantity.dimension, quantity.value) for quantity in known}
    for words in (passage.words for passage in output.passages):
        for quantity in read_quantities(words):
            if quantity.written is not None and not {quantity.written, (quantity.dimension, quantity.value)} & numbers:
                yield words[quantity.first].start, words[quantity.end - 1].end


class _Facts:
    """The source's details, by the terms that they belong to."""

    def __init__(self, source: Document) -> None:
        self.values: dict[str, set[str | float]] = defaultdict(set)
        self.written: set[float] = set()
        self.ties: dict[tuple[str, str], dict[str | float, Detail]] = defaultdict(dict)
        for detail in (detail for passage in source.passages for detail in _details(passage, source.text)):
            self.values[detail.dimension].add(detail.value)
            if detail.written is not None:
                self.written.add(detail.written)
            for key, strength in detail.context.items():
                known = self.ties[detail.dimension, key]
                if detail.value not in known or known[detail.value].context[key] < strength:
                    known[detail.value] = detail

    def has(self, detail: Detail) -> bool:
        """Whether the value is anywhere in the source. A number without a unit matches that number with any."""
        if detail.value in self.values[detail.dimension] or detail.written in self.values[BARE]:
            return True
        if detail.dimension == BARE:
            return detail.written in self.written
        return any(_agrees(detail, value) for value in self.values[detail.dimension])

    def lacks(self, detail: Detail) -> bool:
        """Whether it is a number that the source does not hold."""
        return detail.written is not None and not self.has(detail)

    def rival(self, detail: Detail) -> Detail | None:
        """The source's detail that has a clearly better claim to this one's terms, if there is one."""
        if all(self._tie(detail, key) >= strength for key, strength in detail.context.items()):
            return None
        own: dict[str, float] = defaultdict(float)
        rivals: dict[str | float, dict[str, Detail]] = defaultdict(dict)
        for key in detail.context:
            for value, fact in self.ties.get((detail.dimension, key), {}).items():
                if _agrees(detail, value):
                    own[key] = max(own[key], fact.context[key])
                elif fact.asserted:
                    rivals[value][key] = fact
        present = self.has(detail)
        if present and not any(_agrees(detail, value) for value in self.values[detail.dimension]):
            return None

        def lead(facts: dict[str, Detail]) -> float:
            gaps = {key: (facts[key].context[key] if key in facts else 0) - 1.5 * own[key] for key in detail.context}
            # A term that both values share is no evidence for either.
            return sum(detail.context[key] * gap for key, gap in gaps.items() if gap > 0 or key not in facts)

        best = max(rivals.values(), key=lead, default=None)
        if best is None or lead(best) < (_MARGIN if present else _MARGIN / 3):
            return None
        return best[max(best, key=lambda key: detail.context[key] * best[key].context[key])]

    def _tie(self, detail: Detail, key: str) -> float:
        fact = self.ties.get((detail.dimension, key), {}).get(detail.value)
        return fact.context[key] if fact else 0


def _agrees(detail: Detail, value: str | float) -> bool:
    if isinstance(detail.value, str) or isinstance(value, str):
        return detail.value == value
    return same_value(detail.dimension, detail.value, value)


def _details(passage: Passage, text: str) -> Iterator[Detail]:
    words, terms = passage.words, passage.terms
    quantities = list(read_quantities(words))
    measured = {at for quantity in quantities for at in range(quantity.first, quantity.end)}
    others = [term for term in terms if term.position not in measured]
    skipped = [match.span() for match in _NOT_A_MEASURE.finditer(text, *passage.span)]
    for quantity in quantities:
        span = words[quantity.first].start, words[quantity.end - 1].end
        context = _context(others, quantity.first, looks_back=quantity.dimension in ("mass", BASIS, FREQUENCY, BARE))
        # "One" is as often a pronoun, "an hour" is vague, and dates have too many spellings to compare.
        vague = (quantity.dimension, quantity.written) in ((BARE, 1), ("count", 1), ("duration", None))
        asserted = not vague and not any(start <= span[0] < end for start, end in skipped)
        yield Detail(quantity.dimension, quantity.value, span, context, quantity.written, asserted)
    for at, term in enumerate(terms):
        for dimension, values in term.entry.contrasts.items():
            if dimension == "side" and not _is_side(terms, at):
                continue
            context = _context([other for other in others if dimension not in other.entry.contrasts], term.position)
            for value in values:
                yield Detail(
                    dimension, value, term.span, context, asserted=_is_asserted(term, dimension, words[-1].text == "?")
                )


def _is_asserted(term: Term, dimension: str, asked: bool) -> bool:
    """False for "no large effusion" and "if it gets worse", which give no value to anything."""
    if dimension in ("side", "relative"):
        return True
    voiding = ("denies",) if dimension == "bound" else ("denies", "supposes")  # A bound is mostly part of a condition.
    return not (term.cue and term.cue.entry.cue in voiding) and not (asked and dimension in _FACTS_ONLY)


def _is_side(terms: list[Term], at: int) -> bool:
    """Tells "the right knee" from "that is right" and "she left"."""
    before = terms[at - 1].text if at else ""
    followed = at + 1 < len(terms) and terms[at + 1].weight > 0
    return terms[at].text not in ("left", "right") or followed or (at > 0 and before not in _NOT_BEFORE_A_SIDE | {","})


def _context(terms: list[Term], position: int, looks_back: bool = False) -> dict[str, float]:
    """Ties fade with each term in between, and sharply past a comma or an "and". A dose follows its drug."""
    context: dict[str, float] = {}
    before = [term for term in reversed(terms) if term.position < position]
    after = [term for term in terms if term.position > position]
    for side, strength in ((before, 1.0), (after, 0.6 if looks_back else 1.0)):
        for term in side:
            if term.text in (",", "and", ";") or term.entry.cue == "turns":
                strength *= _PAST_A_BREAK
            elif term.weight and strength > 0.1:
                weight = term.weight if term.kind in CLINICAL else max(term.weight, 0.4) * 0.8
                context[term.key] = max(context.get(term.key, 0), strength * weight)
                strength *= _DECAY
    return context


def _category(detail: Detail, rival: Detail) -> Category:
    if detail.dimension == "severity":
        stronger = _SEVERITIES.index(str(detail.value)) > _SEVERITIES.index(str(rival.value))
        return Category.OVERSTATING_INTENSITY if stronger else Category.UNDERSTATING_INTENSITY
    if detail.dimension in ("course", "direction"):
        return Category.FALSE_COMPARISON
    return Category.INCORRECT_RECOMMENDATION if detail.dimension == "order" else Category.DETAIL_MISIDENTIFICATION
