"""Tells English, however terse, and Spanish from other languages, by the word frequencies of `wordfreq`."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache
from itertools import repeat

import wordfreq

from programs.screen.document import Document, Passage
from programs.screen.lexicon import Kind, table
from programs.screen.quantities import unit_names
from programs.screen.terms import english_frequency

_LATIN_SCRIPT = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
_COMMON, _RAREST = 350, 580
"""In wordfreq's centibels: about one word in 3,000, and one in 600,000."""
_TELLING_RATIO = 25
_LIKE_SPANISH = "es", "en", "pt", "it", "fr", "ca", "ro", "de", "nl"
_UNKNOWN = 1e-7
_CLEARLY = 8
"""A natural logarithm of odds."""
_LETTERS = re.compile(r"[^\W\d_]+")


def is_english(document: Document) -> bool:
    """False if any one sentence is in another language."""
    return not any(_is_foreign(document.text, passage) for passage in document.passages)


def is_spanish(document: Document) -> bool:
    """Whether Spanish explains its words best, and no sentence is clearly in another language."""
    sentences = [unicodedata.normalize("NFC", document.quote(passage.span)) for passage in document.passages]
    written = [_LETTERS.findall(sentence) for sentence in sentences]
    odds = [_log_likelihoods([word.lower() for word in words]) for words in written]
    spanish, *others = map(sum, zip(*odds, strict=True))
    stray = any(map(_in_another_script, written)) or any(max(each) - each[0] > _CLEARLY for each in odds)
    return spanish > max(others) and not stray


def spanish_frequency(word: str) -> float:
    return wordfreq.get_frequency_dict("es", "small").get(word, 0.0)


def _log_likelihoods(words: list[str]) -> list[float]:
    tables = (wordfreq.get_frequency_dict(language, "small") for language in _LIKE_SPANISH)
    return [sum(math.log(known.get(word, _UNKNOWN)) for word in words if len(word) > 1) for known in tables]


@cache
def _vocabularies() -> dict[str, dict[str, int]]:
    """Each language's words, with their rarity."""
    paths = wordfreq.available_languages("small")
    vocabularies: dict[str, dict[str, int]] = defaultdict(dict)
    for language in _LATIN_SCRIPT.split():
        for centibels, words in enumerate(wordfreq.read_cBpack(paths[language])[:_RAREST]):
            vocabularies[language].update(zip(words, repeat(centibels)))
    return dict(vocabularies)


def _languages_of(word: str) -> dict[str, int]:
    """The languages in which the word is far more common than in English, with its rarity in each."""
    frequency = english_frequency(word)
    limit = -100 * math.log10(frequency * _TELLING_RATIO) if frequency else math.inf
    return {name: words[word] for name, words in _vocabularies().items() if word in words and words[word] < limit}


@cache
def _clinical_shorthand() -> frozenset[str]:
    return frozenset([*table("abbreviations")["any_case"], *unit_names()])


def _is_foreign(text: str, passage: Passage) -> bool:
    sentence = unicodedata.normalize("NFC", text[slice(*passage.span)])
    written = _LETTERS.findall(sentence)
    listed = {term.text for term in passage.terms if term.kind not in (Kind.OTHER, Kind.EMPTY)}
    words = [word.lower() for at, word in enumerate(written) if _tells_a_language(word, at == 0)]
    strange = [word for word in words if word not in listed]
    unknown = sum(english_frequency(word) < 3e-6 for word in strange)
    return (
        _in_another_script(written)
        or _in_a_known_language(strange, len(words), is_name=len(written) > 1 and all(map(str.istitle, written)))
        # Prose with hardly an English word is in a language that wordfreq lacks. A list of rare names is not prose.
        or (unknown >= 5 and unknown >= 0.8 * len(words) and 3 * sentence.count(",") < len(words))
    )


def _tells_a_language(word: str, is_first: bool) -> bool:
    """Short words in capitals are abbreviations, and capitalised words may be names."""
    if len(word) < 2 or word.lower() in _clinical_shorthand():
        return False
    return len(word) > 4 if word.isupper() else word.islower() or is_first


def _in_another_script(words: list[str]) -> bool:
    scripts = Counter(unicodedata.name(letter, "").partition(" ")[0] for word in words for letter in word)
    # A few Greek letters are symbols, as in β-blocker.
    greek = scripts.pop("GREEK", 0)
    return greek > 6 or scripts.total() - scripts["LATIN"] - scripts["MICRO"] > 1


def _in_a_known_language(words: list[str], total: int, is_name: bool) -> bool:
    foreign = {word: languages for word in set(words) if (languages := _languages_of(word))}
    # "Bile" is also Turkish and "labs" Latvian, so a short sentence needs a word that English does not use.
    alien = {word for word in foreign if len(word) > 3 and english_frequency(word) < 3e-7}
    if total <= 2 and any(min(foreign[word].values()) < _COMMON or not (word.isascii() or is_name) for word in alien):
        return True
    for language, votes in Counter(language for languages in foreign.values() for language in languages).items():
        telling = [word for word in words if language in foreign.get(word, ())]
        enough = 2 if alien.intersection(telling) else 3
        if votes >= 5 or (votes >= enough and 3 * len(telling) >= total):
            return True
    return False
