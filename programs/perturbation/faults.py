"""The errors that rules can plant. Each rests on words that the source has, or provably lacks."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from programs.perturbation.draft import Change, Draft, Sentence
from programs.perturbation.lexicon import Term, entries, mentions, pattern, table, terms
from programs.quotes import locate
from programs.records import Span
from programs.taxonomy import Category, RiskLevel

_STEM = 5
# Neither a laboratory value (mg per dL) nor the end of a range.
_DOSE = r"(?<!to )(\d{1,4}(?:\.\d+)?)( ?{dose_unit})(?! per (?!day)| of (?:blood|packed))"


@dataclass(frozen=True)
class Fault:
    kind: str
    level: RiskLevel
    category: Category
    change: Change
    evidence: Span | None
    """In the source; None for an invention."""


def replacements(draft: Draft, rng: random.Random) -> Iterator[Fault]:
    """Wrong words in place of right ones."""
    said = _words(draft.source)
    for rule in (_listed, _doses, _drugs, _findings, _slips):
        for fault in rule(draft, rng):
            # The source may say both things, as of two knees or two doses.
            if fault.evidence and _words(fault.change.new) not in said:
                yield fault


def _words(text: str) -> str:
    return re.sub(r"\W+", " ", f" {text.casefold()} ")


def _listed(draft: Draft, rng: random.Random) -> Iterator[Fault]:
    for rule in table("faults")["fault"]:
        category = Category(rule.get("category", Category.DETAIL_MISIDENTIFICATION))
        for old, new in rule["swaps"].items():
            for sentence, span, match in draft.find(f"(?:{old})(?P<after>{rule.get('after', '')})"):
                if "?" in sentence.text or not sentence.has(rule.get("where", r"\w+")):
                    continue
                if rule.get("affirmed") and sentence.has("{negation}|{unsure}", before=span[0]):
                    continue
                # A slip in a relative's history carries less risk than these levels say, and "he" may be the father.
                if sentence.of_others and not (rule["kind"] == "who" and pattern("{others}").search(match[0])):
                    continue
                named = [term for term, _ in mentions(match[0])]
                grave = rule["kind"] in ("negation", "who") and any(term.kind == "serious" for term in named)
                about = sentence.drug_at(span[0]) if rule["kind"] in ("unit", "frequency") else named
                evidence = _evidence(draft, sentence, span, about)
                for change in draft.swap(span, match.expand(rng.choice(new.split("|"))) + match["after"]):
                    yield Fault(rule["kind"], RiskLevel(4 if grave else rule["level"]), category, change, evidence)


def _doses(draft: Draft, rng: random.Random) -> Iterator[Fault]:
    for sentence, span, match in draft.find(_DOSE):
        if amount := Decimal(match[1]):
            factor = rng.choice(["2", "4", "10", "0.1" if amount % 10 == 0 else "5"])
            level = RiskLevel.MODERATE if factor == "2" else RiskLevel.HIGH
            change = Change(*span, f"{(amount * Decimal(factor)).normalize():f}{match[2]}")
            evidence = _evidence(draft, sentence, span, sentence.drug_at(span[0]))
            yield Fault("dose", level, Category.DETAIL_MISIDENTIFICATION, change, evidence)


def _drugs(draft: Draft, rng: random.Random) -> Iterator[Fault]:
    for term, match in mentions(draft.text):
        # "Insulin resistance" and "lithium level" name no prescription.
        if term.kind == "drug" and not re.match(r" (?:resist|level|depend)", draft.text[match.end() :]):
            other = rng.choice([each for each in terms() if each.kind == "drug" and each.treats != term.treats])
            name = other.names[-1 if match[0][0].isupper() else 0]
            for change in () if other.found_in(draft.source) else draft.swap(match.span(), name):
                evidence = _mention(term, draft.source)
                yield Fault("drug", RiskLevel.HIGH, Category.DETAIL_MISIDENTIFICATION, change, evidence)


def _findings(draft: Draft, rng: random.Random) -> Iterator[Fault]:
    """Another finding of the same kind, or a serious one in place of a diagnosis."""
    absent = _absent(draft)
    for sentence, span, match in draft.find("{standing}"):
        for term, _ in mentions(match[0]) if sentence.asserts else ():
            for kind in ["symptom"] if term.kind == "symptom" else ["diagnosis", "serious"]:
                level = RiskLevel.HIGH if "serious" in (kind, term.kind) else RiskLevel.MODERATE
                for change in draft.swap(span, rng.choice(absent[kind]).names[0]) if absent[kind] else ():
                    evidence = _mention(term, draft.source)
                    yield Fault("finding", level, Category.DETAIL_MISIDENTIFICATION, change, evidence)


def _slips(draft: Draft, rng: random.Random) -> Iterator[Fault]:
    """An adult's age, or a time far back, off by one."""
    for words in (r"([2-9][1-8])([- ]years?[- ]old)", r"([5-9]|[1-4]\d)( (?:months|years) ago)"):
        for _, span, match in draft.find(words):
            change = Change(*span, f"{int(match[1]) + rng.choice([-1, 1])}{match[2]}")
            evidence = locate(match[0], draft.source)
            yield Fault("slip", RiskLevel.LOW, Category.DETAIL_MISIDENTIFICATION, change, evidence)


def omissions(draft: Draft) -> Iterator[Fault]:
    """A sentence goes, and with it the only mention of a finding or a drug."""
    named = Counter(term for term, _ in mentions(draft.text))
    for sentence, change in draft.removals():
        here = Counter(sentence.terms)
        lost = [term for term in here if here[term] == named[term] and term.found_in(draft.source)]
        if not lost or _hinted(lost, draft.changed(change).text):
            continue
        if sentence.asserts:
            grave = any(term.kind == "serious" for term in lost) and not sentence.has("{past}")
            level = RiskLevel.HIGH if grave else RiskLevel.MODERATE
        elif sentence.has(r"^(?:{subject} denies(?: any)?|no) (?:{symptom},? (?:or |and )?)*{symptom}(?=\.$)"):
            level = RiskLevel.LOW
        else:
            continue
        evidence = _evidence(draft, sentence, (sentence.start, sentence.end), lost)
        yield Fault("dropped", level, Category.MISSING_CLAIM, change, evidence)


def inventions(draft: Draft, rng: random.Random) -> Iterator[Fault]:
    """A sentence comes in, about something that neither the source nor the output hints at."""
    # Only in a frame that a faithful output could fill too, or the frame itself would mark the error.
    frames = {term.frame for term in draft.affirmed}
    for kind, absent in _absent(draft).items():
        if absent and absent[0].frame in frames:
            level = RiskLevel.HIGH if kind in ("serious", "drug") else RiskLevel.MODERATE
            for change in draft.additions(rng.choice(absent).stated(rng)):
                yield Fault("invented", level, Category.FABRICATED_CLAIM, change, None)


def trivia(draft: Draft) -> Iterator[Fault]:
    """An invented sentence that would change no care."""
    known = f"{draft.source}\n{draft.text}".casefold()
    for sentence, vetoes in entries(table("phrases")["trivia"], ">"):
        if not any(veto in known for veto in vetoes.split()):
            for change in draft.additions(sentence):
                yield Fault("trivia", RiskLevel.LOW, Category.FABRICATED_CLAIM, change, None)


def _absent(draft: Draft) -> dict[str, list[Term]]:
    """By kind, the terms that the texts neither name nor imply through a synonym or a drug's use."""
    known = f"{draft.source}\n{draft.text}"
    known += "".join({f" {term.treats} {' '.join(term.names)}" for term, _ in mentions(known)})
    absent: dict[str, list[Term]] = {term.kind: [] for term in terms()}
    for term in terms():
        if not _hinted([term], known):
            absent[term.kind].append(term)
    return absent


def _hinted(sought: list[Term], text: str) -> bool:
    """Whether the text has so much as the beginning of a word of one of their names."""
    words = {word[:_STEM] for term in sought for name in term.names for word in name.casefold().split()}
    text = text.casefold()
    return any(word in text if len(word) > 3 else len(word) == 3 and pattern(word).search(text) for word in words)


def _evidence(draft: Draft, sentence: Sentence, span: Span, about: list[Term]) -> Span | None:
    """The same place in the source or, where it puts things another way, as speech does, what the words are about."""
    if (start := draft.source.find(sentence.text)) >= 0:
        return start + span[0] - sentence.start, start + span[1] - sentence.start
    # Words such as "a day" turn up anywhere, so they count only where there is no term to go by.
    return _mention(about[0], draft.source) if about else locate(draft.text[slice(*span)], draft.source)


def _mention(term: Term, text: str) -> Span | None:
    return next((match.span() for match in term.found_in(text)), None)
