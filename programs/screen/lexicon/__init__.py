"""The word lists beside this file, as look-up tables."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from importlib.resources import files
from typing import Any

import Stemmer


class Kind(StrEnum):
    """What a term names."""

    CRITICAL = "critical"
    FINDING = "finding"
    SYMPTOM = "symptom"
    PROCEDURE = "procedure"
    DRUG = "drug"
    OTHER = "other"
    SCAFFOLDING = "scaffolding"
    EMPTY = "empty"


@dataclass
class Entry:
    """Everything that the lists say about one phrase."""

    key: str
    """The same for every name of a concept."""
    kind: Kind = Kind.EMPTY
    cue: str | None = None
    contrasts: dict[str, list[str]] = field(default_factory=dict)
    """The values that the phrase takes in each set of alternatives, such as `{"side": ["left"]}`."""
    implies: frozenset[str] = frozenset()
    """Keys that a mention also supports: its own words, and a drug's class."""


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text("utf-8"))


def stems(words: Iterable[str]) -> list[str]:
    # A stemmer is not thread-safe, and its cache would keep the patient's words.
    stem, kept = Stemmer.Stemmer("english", 0).stemWord, table("cues")["words"]["unstemmed"].split()
    return [word if word in kept else stem(word) for word in words]


@cache
def phrases() -> dict[tuple[str, ...], Entry]:
    """Every listed phrase, by its stems."""
    entries: dict[tuple[str, ...], Entry] = {}

    def listed(names: str) -> Iterator[Entry]:
        for name in filter(str.strip, names.split(",")):
            stemmed = tuple(stems(name.split()))
            yield entries.setdefault(stemmed, Entry(" ".join(stemmed), implies=frozenset(stemmed)))

    cues = table("cues")
    list(listed(cues["words"]["empty"]))
    for entry in listed(cues["words"]["scaffolding"]):
        entry.kind = Kind.SCAFFOLDING
    for cue, names in [*cues["cues"].items(), ("others", cues["words"]["others"])]:
        for entry in listed(names):
            entry.cue = cue
    for contrast, alternatives in cues["contrasts"].items():
        for values, names in alternatives.items():
            for entry in listed(names):
                entry.kind, entry.key, entry.contrasts[contrast] = Kind.OTHER, values, values.split()
    for kind, names, broader in _concepts():
        synonyms = list(listed(names))
        key, implied = synonyms[0].key, {entry.key for entry in listed(broader)}
        for entry in synonyms:
            entry.kind, entry.key, entry.implies = kind, key, entry.implies | implied
    broader_keys = {}
    for name, implications in table("concepts")["implies"].items():
        (entry,) = listed(name)
        entry.kind = Kind.OTHER if entry.kind == Kind.EMPTY else entry.kind
        broader_keys[entry.key] = set(stems(implications.replace(",", "").split()))
    # A word inside a phrase answers to its concept's key: "enlarged heart" supports "cardiac".
    for entry in entries.values():
        entry.implies = _keys(entry.implies | broader_keys.get(entry.key, set()), entries)
    return entries


@cache
def paraphrases() -> dict[str, list[frozenset[str]]]:
    """For each concept, the sets of keys that spell it out: hypertension is {high, blood, pressure}."""
    spelled = defaultdict(list)
    for stemmed, entry in phrases().items():
        if len(keys := _keys(stemmed, phrases())) > 1 and entry.kind != Kind.DRUG:
            spelled[entry.key].append(keys)
    return dict(spelled)


@cache
def endings() -> dict[Kind, tuple[str, ...]]:
    return {Kind(kind): tuple(listed.split()) for kind, listed in table("concepts")["endings"].items()}


def _keys(stemmed: Iterable[str], entries: dict[tuple[str, ...], Entry]) -> frozenset[str]:
    words = (entries.get((stem,), Entry(stem, Kind.OTHER)) for stem in stemmed)
    return frozenset(word.key for word in words if word.kind != Kind.EMPTY)


def _concepts() -> Iterator[tuple[Kind, str, str]]:
    """Each concept's kind, its names, and the names of its class."""
    concepts = table("concepts")
    groups = [(kind, concepts[kind], "") for kind in Kind if kind in concepts]
    for drug_class, drugs in table("drugs")["classes"].items():
        groups += [(Kind.DRUG, drug_class, ""), (Kind.DRUG, drugs, drug_class)]
    for kind, lines, broader in groups:
        for names in filter(str.strip, re.split(r"[;\n]", lines)):
            yield kind, names, broader
