"""Turns a reading into errors that a clinician can act on."""

from programs.records import Error, Span
from programs.screen.lexicon import Kind
from programs.screen.reading import Claim, Omission, Reading
from programs.screen.terms import CLINICAL, Stance
from programs.taxonomy import Category

_SURE = 0.9
_SURE_OF_SPEECH = 0.99
_LIKELY = 0.5
_MOST_DOUBTS = 5


def firm_errors(reading: Reading) -> list[Error]:
    """The errors that need review by themselves."""
    claims = [claim for claim in _unmarked(reading) if _is_firm(claim, reading)]
    return [
        *reading.mismatches,
        *(_claim_error(claim, reading) for claim in claims),
        *(_omission_error(omission, reading) for omission in reading.omissions if omission.gravity > _SURE),
    ]


def all_errors(reading: Reading) -> list[Error]:
    """The firm errors, then the likely ones. If there is neither, the weakest point, so that a flag has a place."""
    doubted = [claim for claim in _unmarked(reading) if claim.doubt > _LIKELY and not _is_firm(claim, reading)]
    doubted.sort(key=lambda claim: -claim.inference.contradicted - claim.doubt * claim.novelty)
    errors = [
        *firm_errors(reading),
        *(_claim_error(claim, reading) for claim in doubted[:_MOST_DOUBTS]),
        *(_omission_error(gap, reading) for gap in reading.omissions if _LIKELY < gap.gravity <= _SURE),
    ]
    if errors:
        return errors
    claim = max(reading.claims, key=lambda claim: claim.doubt)
    omission = max(reading.omissions, key=lambda omission: omission.gravity, default=None)
    if omission and omission.gravity > claim.doubt:
        return [_omission_error(omission, reading)]
    explanation = "No single error stands out. This is the statement that the source supports least."
    spans = {"output_span": claim.passage.span, "source_span": claim.evidence.span}
    return [Error.model_validate({"category": Category.OTHER, "explanation": explanation, **spans})]


def _unmarked(reading: Reading) -> list[Claim]:
    """The claims in which no rule has found the wrong words already."""
    marked = {error.output_span[0] for error in reading.mismatches if error.output_span}
    return [claim for claim in reading.claims if not any(word.start in marked for word in claim.passage.words)]


def _is_firm(claim: Claim, reading: Reading) -> bool:
    # Speech is so loose that the encoder often sees a contradiction in a faithful note.
    contradicted = claim.inference.contradicted > (_SURE_OF_SPEECH if reading.source.is_dialogue else _SURE)
    invented = any(term.kind in CLINICAL and term.stance == Stance.AFFIRMED for term in claim.new_terms)
    return contradicted or (invented and claim.doubt > _SURE)


def _wrong_words(claim: Claim) -> Span:
    """From the first to the last term that the source lacks, or else the whole claim."""
    terms = [term for term in claim.new_terms if term.weight > 0.1]
    return (terms[0].span[0], terms[-1].span[1]) if terms else claim.passage.span


def _claim_error(claim: Claim, reading: Reading) -> Error:
    span = _wrong_words(claim)
    said, known = reading.output.quote(span), reading.source.quote(claim.evidence.span)
    contradicted = claim.inference.contradicted > _LIKELY
    related = contradicted or claim.passage.weights.keys() & claim.evidence.weights.keys()
    return Error(
        category=_claim_category(claim, contradicted),
        explanation=f'"{said}" seems to conflict with the source: "{known}"'
        if contradicted
        else f'The source does not seem to support "{said}".',
        output_span=span,
        source_span=claim.evidence.span if related else None,
    )


def _claim_category(claim: Claim, contradicted: bool) -> Category:
    cues = {term.entry.cue for term in claim.passage.terms}
    if "insists" in cues:
        return Category.OVERSTATING_INTENSITY
    if "advises" in cues:
        return Category.INCORRECT_RECOMMENDATION
    if any(term.entry.contrasts.keys() & {"course", "direction"} for term in claim.new_terms):
        return Category.FALSE_COMPARISON
    if "explains" in cues:
        return Category.MISLEADING_JUSTIFICATION
    names_more = any(term.kind in CLINICAL for term in claim.new_terms)
    return Category.DETAIL_MISIDENTIFICATION if contradicted and not names_more else Category.FABRICATED_CLAIM


def _omission_error(omission: Omission, reading: Reading) -> Error:
    passage, term, _ = omission.gap
    compares = term.kind != Kind.CRITICAL and any("course" in other.entry.contrasts for other in passage.terms)
    return Error(
        category=Category.MISSING_COMPARISON if compares else Category.MISSING_CLAIM,
        explanation=f'The output leaves out "{reading.source.quote(term.span)}", which the source reports.',
        source_span=passage.span,
    )
