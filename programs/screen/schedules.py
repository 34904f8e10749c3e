"""Finds a drug's schedule that has lost its "as needed" or its maximum, and so orders more than the source does."""

from collections.abc import Iterator
from functools import cache, partial

from programs.records import Error
from programs.screen.document import Document, Passage
from programs.screen.lexicon import Kind, table
from programs.screen.quantities import FREQUENCY, read_quantities
from programs.taxonomy import Category


def lost_limits(source: Document, output: Document) -> Iterator[Error]:
    """Speech is left to the student: one of its sentences runs over several orders."""
    if source.is_dialogue:
        return
    unkept = cache(partial(_unkept, output))
    for passage in source.passages:
        drugs = {term.key for term in passage.terms if term.kind == Kind.DRUG}
        for limit in unkept(*drugs) if len(drugs) == 1 else ():
            if (words := _said(limit, passage)) and _gives_a_schedule(passage):
                explanation = f'The output gives the schedule without the source\'s "{words}".'
                yield Error(category=Category.MISSING_CLAIM, explanation=explanation, source_span=passage.span)


def _unkept(output: Document, drug: str) -> list[str]:
    """If the output schedules the drug: the phrases of each limit that it does not put there or just after."""
    places = output.index.get(drug, [])
    if not any(_gives_a_schedule(output.passages[at]) for at in places):
        return []
    nearby = [passage for at in places for passage in output.passages[at : at + 3]]
    limits = table("measures")["limits"]
    return [limit["set"] for limit in limits if not any(_said(limit["kept"], passage) for passage in nearby)]


def _gives_a_schedule(passage: Passage) -> bool:
    return any(quantity.dimension == FREQUENCY for quantity in read_quantities(passage.words))


def _said(phrases: str, passage: Passage) -> str | None:
    text = f" {' '.join(word.text for word in passage.words)} "
    return next((phrase for phrase in phrases.split(", ") if f" {phrase} " in text), None)
