"""The word lists beside this file, as terms and patterns."""

import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

# A hyphen, a slash or a decimal point joins: "non-diabetes" and "2.5" are one word.
_OPEN, _CLOSE = r"(?<![\w/'’-])(?<!\d[.,])", r"(?![\w/'’-]|[.,]\d)"


@dataclass(frozen=True)
class Term:
    """A finding or a drug."""

    names: tuple[str, ...]
    kind: str
    """serious, diagnosis, symptom or drug."""
    treats: str = ""

    @property
    def frame(self) -> str:
        return "drug" if self.kind == "drug" else "finding"

    def stated(self, rng: random.Random) -> str:
        """A sentence that states it."""
        return rng.choice(entries(table("phrases")["frames"][self.frame]))[0].format(self.names[0])

    def found_in(self, text: str) -> list[re.Match[str]]:
        return list(pattern("|".join(map(re.escape, self.names))).finditer(text))


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text("utf-8"))


def entries(listed: str, joint: str = "=") -> list[tuple[str, ...]]:
    return [tuple(map(str.strip, entry.split(joint))) for entry in re.split(r"[;\n]", listed) if entry.strip()]


@cache
def terms() -> list[Term]:
    lists = table("terms")
    findings = [Term(names, kind) for kind, listed in lists["findings"].items() for names in entries(listed)]
    return findings + [Term(names, "drug", use) for use, listed in lists["drugs"].items() for names in entries(listed)]


def mentions(text: str) -> Iterator[tuple[Term, re.Match[str]]]:
    """Each term in the text, by its longest name."""
    for match in pattern("{finding}|{drug}").finditer(text):
        # Unicode has letters that match an ASCII one without lowering to it.
        if term := _by_name().get(match[0].lower()):
            yield term, match


@cache
def pattern(source: str) -> re.Pattern[str]:
    """A pattern of whole words in any case, in which `{name}` stands for that list."""
    return re.compile(f"{_OPEN}(?:{_expand(source)}){_CLOSE}", re.IGNORECASE)


def _expand(source: str) -> str:
    return re.sub(r"\{([a-z_]+)\}", lambda name: f"(?:{_expand(_named()[name[1]])})", source)


@cache
def _by_name() -> dict[str, Term]:
    return {name.lower(): term for term in terms() for name in term.names}


@cache
def _named() -> dict[str, str]:
    def any_of(*kinds: str) -> str:
        names = [name for term in terms() if term.kind in kinds for name in term.names]
        return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))

    findings = table("terms")["findings"]
    lists = {kind: any_of(kind) for kind in (*findings, "drug")}
    return lists | {"finding": any_of(*findings)} | table("terms")["patterns"]
