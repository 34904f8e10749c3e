"""Tells English, however terse, from other languages, by the word frequencies of `wordfreq`."""

import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache

import wordfreq

from programs.screen.document import Document, Passage
from programs.screen.lexicon import Kind, table
from programs.screen.quantities import unit_names
from programs.screen.terms import english_frequency

_LATIN_SCRIPT = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
_RAREST = 580
"""In wordfreq's centibels: about one word in 600,000."""
_TELLING_RATIO = 25
_LETTERS = re.compile(r"[^\W\d_]+")


def is_english(document: Document) -> bool:
    """False if any one sentence is in another language."""
    return not any(_is_foreign(document.text, passage) for passage in document.passages)


@cache
def _foreign_words() -> dict[str, list[str]]:
    """The words that are far more common in some other language than in English, with those languages."""
    paths = wordfreq.available_languages("small")
    languages = defaultdict(list)
    for language in _LATIN_SCRIPT.split():
        for centibels, words in enumerate(wordfreq.read_cBpack(paths[language])[:_RAREST]):
            ceiling = wordfreq.cB_to_freq(-centibels) / _TELLING_RATIO
            for word in words:
                if english_frequency(word) < ceiling:
                    languages[word].append(language)
    return dict(languages)


@cache
def _clinical_shorthand() -> frozenset[str]:
    return frozenset([*table("abbreviations")["any_case"], *unit_names()])


def _is_foreign(text: str, passage: Passage) -> bool:
    sentence = unicodedata.normalize("NFC", text[slice(*passage.span)])
    written = _LETTERS.findall(sentence)
    # A lone Greek letter is a symbol, as in β-blocker.
    unlatin = [char for char in "".join(written) if not unicodedata.name(char, "").startswith(("LATIN", "MICRO"))]
    if sum(not unicodedata.name(char, "").startswith("GREEK") for char in unlatin) > 1 or len(unlatin) > 6:
        return True
    listed = {term.text for term in passage.terms if term.kind not in (Kind.OTHER, Kind.EMPTY)}
    # Short words in capitals are abbreviations, and capitalised words may be names: neither tells a language.
    words = [
        word.lower()
        for at, word in enumerate(written)
        if len(word) > 1 and (word.islower() or len(word) > 4 if word.isupper() or word.islower() else not at)
        if word.lower() not in _clinical_shorthand()
    ]
    foreign = [word for word in words if word in _foreign_words() and word not in listed]
    votes = Counter(language for word in set(foreign) for language in _foreign_words()[word])
    language, most = votes.most_common(1)[0] if votes else ("", 0)
    telling = [word for word in foreign if language in _foreign_words()[word]]
    if any(len(word) > 3 for word in telling) and (most >= 5 or (most >= 2 and 3 * len(telling) >= len(words))):
        return True
    if len(words) <= 2 and any(len(word) > 4 and not word.isascii() and word in foreign for word in words):
        return True
    unknown = sum(english_frequency(word) < 2e-7 and word not in listed for word in words)
    return unknown >= 4 and unknown >= 0.6 * len(words)
