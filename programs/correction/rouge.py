"""ROUGE between two sentences."""

import functools
import re
from typing import Any, Literal

_WORD = re.compile(r"[^\W_]+")


class _Words:
    """rouge-score's own tokenizer on ASCII. That one drops other letters, so α-blocker would equal β-blocker."""

    def tokenize(self, text: str) -> list[str]:
        return _WORD.findall(text.lower())


@functools.cache
def _scorer(kind: str) -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer([kind], tokenizer=_Words())


def rouge(kind: Literal["rouge1", "rougeL"], reference: str, candidate: str) -> float:
    """The F-measure, from 0 to 1."""
    return float(_scorer(kind).score(reference, candidate)[kind].fmeasure)
