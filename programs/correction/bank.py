"""A bank of exam questions, searched by sparse products."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from programs.errors import UsageError
from programs.records import Record, digest

Retriever = Literal["tfidf", "bm25"]

CLOSE_MATCH = 0.7
"""The TF-IDF cosine from which a note counts as written from a question; docs/correct.md tells how it was chosen."""

_K1, _B = 1.5, 0.75


class Question(Record):
    question: str
    options: list[str]
    answer: str


class QuestionBank:
    """Finds the question that a note was written from."""

    def __init__(self, questions: Iterable[Question], retriever: Retriever = "tfidf") -> None:
        self.questions = list(questions)
        self.fingerprint = digest(retriever, [question.model_dump() for question in self.questions])
        self._words = CountVectorizer(token_pattern=r"\w+", dtype=np.float32)
        try:
            counts = self._words.fit_transform(question.question for question in self.questions)
        except ValueError:
            raise UsageError("The question bank has no question with a word in it.") from None
        self._analyze = self._words.build_analyzer()
        weigh = TfidfTransformer().fit(counts)
        self._idf = weigh.idf_
        # By word, so that a query touches only the rows of its own words.
        self._tfidf = weigh.transform(counts).T.tocsr()
        self._bm25 = _bm25_weights(counts).T.tocsr() if retriever == "bm25" else None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def nearest(self, text: str) -> tuple[Question, float]:
        """The best question, and its TF-IDF cosine with the text: BM25 ranks, but has no scale to abstain on."""
        every, times = np.unique(self._analyze(text), return_counts=True)
        places = np.array([self._words.vocabulary_.get(word, -1) for word in every], dtype=int)
        known = places >= 0
        # A word that the bank lacks is as rare as can be. Left out, a foreign note would match on its few known words.
        query = times * np.where(known, self._idf[places], self._idf.max())
        cosines = query[known] @ self._tfidf[places[known]] / (np.linalg.norm(query) or 1)
        best = int(np.argmax(cosines if self._bm25 is None else times[known] @ self._bm25[places[known]]))
        return self.questions[best], float(cosines[best])

    def match(self, text: str) -> Question | None:
        question, cosine = self.nearest(text)
        return question if cosine >= CLOSE_MATCH else None


def _bm25_weights(counts: Any) -> Any:
    weights = counts.tocoo(copy=True)
    lengths = np.asarray(counts.sum(axis=1)).ravel()
    holders = np.bincount(weights.col, minlength=counts.shape[1])
    idf = np.log1p((counts.shape[0] - holders + 0.5) / (holders + 0.5))
    damping = _K1 * (1 - _B + _B * lengths[weights.row] / lengths.mean())
    weights.data = idf[weights.col] * weights.data * (_K1 + 1) / (weights.data + damping)
    return weights
