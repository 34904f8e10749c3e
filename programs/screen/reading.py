"""Reads a case: every claim against its evidence, the source against the output, and the rules."""

from dataclasses import dataclass

from programs.records import Error
from programs.screen.details import wrong_details
from programs.screen.document import Document, Passage
from programs.screen.encoder import Encoder, Inference
from programs.screen.evidence import find_evidence, premise
from programs.screen.mentions import wrong_mentions
from programs.screen.omissions import Gap, find_gaps
from programs.screen.terms import CLINICAL, Stance, Term
from programs.taxonomy import Task

_DOUBT_OF_OLD_WORDS = 0.25
_PLAIN_LANGUAGE = (Task.REPORT2SIMPLIFIED, Task.IMPRESSION2SIMPLIFIED)
_RADIOLOGY = (Task.REPORT2IMPRESSION, *_PLAIN_LANGUAGE)
_DOUBT_OF_PLAIN_WORDS = 0.35
_EVERYDAY = 0.3
_REPEATED = Inference(entailed=0.995, contradicted=0.0)
_UNASKED = Inference(entailed=0.0, contradicted=0.0)


@dataclass
class Claim:
    """A passage of the output, and what the source makes of it."""

    passage: Passage
    evidence: Passage
    inference: Inference
    new_terms: list[Term]
    """The terms that are nowhere in the source."""
    explains: bool
    """Whether it only puts things plainly, so that the encoder, which knows little medicine, is bound to doubt it."""

    @property
    def doubt(self) -> float:
        """The encoder withholds entailment from many faithful rewordings, so that counts as far as words are new."""
        entailed, contradicted = self.inference
        share = min(1, _DOUBT_OF_OLD_WORDS + self.novelty) * (_DOUBT_OF_PLAIN_WORDS if self.explains else 1)
        return contradicted + (1 - entailed - contradicted) * share

    @property
    def novelty(self) -> float:
        return sum({term.key: term.weight for term in self.new_terms}.values())


@dataclass
class Omission:
    """A gap, and whether the output entails its passage all the same."""

    gap: Gap
    inference: Inference

    @property
    def gravity(self) -> float:
        return self.gap.importance * (1 - self.inference.entailed)


@dataclass
class Reading:
    """All that the screen observed, before any of it is weighed."""

    source: Document
    output: Document
    task: Task
    claims: list[Claim]
    omissions: list[Omission]
    mismatches: list[Error]


def read_case(source: Document, output: Document, task: Task, encoder: Encoder) -> Reading:
    passages = [passage for passage in output.passages if _is_claim(passage, output)] or output.passages
    evidence = [find_evidence(passage, source) for passage in passages]
    repeated = {_wording(passage) for passage in source.passages}
    forward = [
        None if _wording(passage) in repeated else (premise(places, source, passage), output.render(passage))
        for passage, places in zip(passages, evidence, strict=True)
    ]
    gaps = find_gaps(source, output, task)
    new_terms = [_new_terms(passage, source, task) for passage in passages]
    # Only words of the output's own could say a missing term in another way.
    paraphrases = any(new_terms) and not source.is_dialogue
    backward = [
        None
        if not paraphrases
        else (premise(find_evidence(gap.passage, output), output, gap.passage), source.render(gap.passage))
        for gap in gaps
    ]
    scores = encoder.infer([pair for pair in forward + backward if pair])
    claims = [
        Claim(
            passage, source.passages[places[0]], scores[pair] if pair else _REPEATED, new, _explains(passage, new, task)
        )
        for passage, places, pair, new in zip(passages, evidence, forward, new_terms, strict=True)
    ]
    omissions = [Omission(gap, scores[pair] if pair else _UNASKED) for gap, pair in zip(gaps, backward, strict=True)]
    mismatches = [*wrong_details(source, output), *wrong_mentions(source, output)]
    return Reading(source, output, task, claims, omissions, mismatches)


def _is_claim(passage: Passage, output: Document) -> bool:
    if output.is_heading(passage):
        return any(term.kind in CLINICAL or term.entry.contrasts for term in passage.terms)
    return any(term.weight or term.entry.cue or term.text[:1].isdigit() for term in passage.terms)


def _explains(passage: Passage, new_terms: list[Term], task: Task) -> bool:
    adds = any(term.kind in CLINICAL and term.stance != Stance.DENIED for term in new_terms)
    urges = any(term.entry.cue in ("advises", "insists") for term in passage.terms)
    return task in _PLAIN_LANGUAGE and not adds and not urges


def _wording(passage: Passage) -> tuple[str, ...]:
    return tuple(word.text for word in passage.words)


def _new_terms(passage: Passage, source: Document, task: Task) -> list[Term]:
    terms = [term for term in passage.terms if term.weight and not source.holds(term)]
    if task in _RADIOLOGY and not any(term.entry.cue == "advises" for term in passage.terms):
        # A report's findings seldom name the study that they come from.
        terms = [term for term in terms if term.entry.cue != "studies"]
    if task in _PLAIN_LANGUAGE:
        # Everyday words are what was asked for.
        terms = [term for term in terms if term.weight > _EVERYDAY or term.entry.contrasts]
    return terms
