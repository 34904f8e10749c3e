"""Checks each drug and finding that the output names: is it in the source, there or not, how surely, and whose?"""

from collections.abc import Iterator

from programs.records import Error, Span
from programs.screen.document import Document, Passage
from programs.screen.evidence import best_passage, related_span
from programs.screen.lexicon import Kind
from programs.screen.terms import CLINICAL, Stance, Term
from programs.taxonomy import Category

_DIAGNOSES = (Kind.CRITICAL, Kind.FINDING)


def wrong_mentions(source: Document, output: Document) -> Iterator[Error]:
    in_family_history = False
    for passage in output.passages:
        # Under a heading such as "Family history:", no line need name a relative.
        if output.is_heading(passage) or output.quote(passage.span).isupper():
            in_family_history = any(term.relative for term in passage.terms)
        names_relative = in_family_history or any(term.relative for term in passage.terms)
        for term in passage.terms:
            if term.kind not in CLINICAL:
                continue
            if known := source.mentions.get(term.key):
                error = _reversed(term, known, source, output) or _overstated(term, known, source, output)
                if error := error or _misattributed(term, known, names_relative, source, output):
                    yield error
            elif term.kind == Kind.DRUG and term.stance != Stance.DENIED and not source.holds(term):
                yield _wrong_drug(term, passage, source, output)


def _with_cue(term: Term) -> Span:
    cue = term.cue or term
    return min(term.span[0], cue.span[0]), max(term.span[1], cue.span[1])


def _differs(category: Category, said: Span, known: Span, source: Document, output: Document, note: str) -> Error:
    explanation = f'The output says "{output.quote(said)}", but the source {note} ("{source.quote(known)}").'
    return Error(category=category, explanation=explanation, output_span=said, source_span=known)


def _reversed(term: Term, known: list[Term], source: Document, output: Document) -> Error | None:
    stances = {mention.stance for mention in known}
    # "A left effusion, and no effusion on the right" denies nothing that the source reports.
    own = {mention.stance for mention in output.mentions[term.key]}
    if term.stance in (Stance.AFFIRMED, Stance.HEDGED) and stances == {Stance.DENIED}:
        return _differs(Category.FABRICATED_CLAIM, _with_cue(term), _with_cue(known[0]), source, output, "denies it")
    if own == {Stance.DENIED} and stances <= {Stance.AFFIRMED, Stance.HEDGED} and not known[0].relative:
        category = Category.DETAIL_MISIDENTIFICATION
        return _differs(category, _with_cue(term), _with_cue(known[0]), source, output, "reports it")
    return None


def _overstated(term: Term, known: list[Term], source: Document, output: Document) -> Error | None:
    if term.kind not in _DIAGNOSES or term.stance != Stance.AFFIRMED:
        return None
    if any(mention.stance != Stance.HEDGED for mention in known):
        return None
    # A note commonly states as its diagnosis what the doctor only supposed aloud.
    leaning = source.is_dialogue or any(mention.cue and mention.cue.entry.cue == "leans" for mention in known)
    if leaning and not term.cue:
        return None
    category = Category.OVERSTATING_INTENSITY
    return _differs(category, _with_cue(term), _with_cue(known[0]), source, output, "is not sure of it")


def _misattributed(
    term: Term, known: list[Term], names_relative: bool, source: Document, output: Document
) -> Error | None:
    present = [mention for mention in known if mention.stance in (Stance.AFFIRMED, Stance.HEDGED)]
    if term.stance != Stance.AFFIRMED or term.kind not in (*_DIAGNOSES, Kind.DRUG) or not present:
        return None
    relative, category = present[0].relative, Category.DETAIL_MISIDENTIFICATION
    if relative and not names_relative and all(mention.relative for mention in present):
        span = min(relative.span[0], present[0].span[0]), max(relative.span[1], present[0].span[1])
        return _differs(category, term.span, span, source, output, "says it of someone else")
    return None


def _wrong_drug(term: Term, passage: Passage, source: Document, output: Document) -> Error:
    evidence = best_passage(passage, source)
    quoted = output.quote(term.span)
    for other in evidence.terms:
        if other.kind == Kind.DRUG and not output.holds(other):
            return Error(
                category=Category.DETAIL_MISIDENTIFICATION,
                explanation=f'The output says "{quoted}" where the source says "{source.quote(other.span)}".',
                output_span=term.span,
                source_span=other.span,
            )
    return Error(
        category=Category.FABRICATED_CLAIM,
        explanation=f'The source does not mention the drug "{quoted}".',
        output_span=term.span,
        source_span=related_span(passage, source),
    )
