"""Seeded splits that keep relatives together: outputs of one source, and a note with its twin."""

import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from programs.errors import UsageError
from programs.records import source_hash

T = TypeVar("T")

_SHINGLE = 5
_TWINS_SHARE = 0.6
_BOILERPLATE = 20


def same_source(texts: Sequence[str]) -> list[int]:
    """A group number for each text; equal texts share one, and an empty text stands alone."""
    groups: dict[object, int] = {}
    return [groups.setdefault(source_hash(text) if text else place, len(groups)) for place, text in enumerate(texts)]


def twins(texts: Sequence[str]) -> list[int]:
    """A group number for each text; texts share one if most of the shorter one's five-word runs are in the other."""
    # These take a second to load, and most callers need only `same_source`.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components
    from sklearn.feature_extraction.text import HashingVectorizer

    equal = same_source(texts)
    distinct = list(dict(zip(equal, texts, strict=True)).values())
    vectorizer = HashingVectorizer(
        token_pattern=r"\w+",
        ngram_range=(_SHINGLE, _SHINGLE),
        n_features=2**24,
        binary=True,
        norm=None,
        dtype=np.float32,
    )
    hashed = vectorizer.transform(distinct)
    _, columns, uses = np.unique(hashed.indices, return_inverse=True, return_counts=True)
    # Stock phrases say nothing of kinship, and would make the product quadratic.
    runs = csr_array(
        (hashed.data * (uses[columns] <= _BOILERPLATE), columns, hashed.indptr), (len(distinct), len(uses) + 1)
    )
    runs.eliminate_zeros()
    sizes = np.diff(runs.indptr)
    shared = (runs @ runs.T).tocoo()
    shared.data *= shared.data >= _TWINS_SHARE * np.minimum(sizes[shared.row], sizes[shared.col])
    shared.eliminate_zeros()
    family = connected_components(shared, directed=False)[1]
    return [int(family[group]) for group in equal]


def split(rows: Sequence[T], groups: Sequence[int], shares: Sequence[float], seed: int) -> list[list[T]]:
    """Shuffles whole groups into parts of about these shares. No part is empty."""
    members: dict[int, list[T]] = {}
    for row, group in zip(rows, groups, strict=True):
        members.setdefault(group, []).append(row)
    if len(members) < len(shares):
        raise UsageError(f"There are {len(members)} unrelated rows, too few to split {len(shares)} ways.")
    shuffled = random.Random(seed).sample(list(members.values()), len(members))
    parts: list[list[T]] = [[] for _ in shares]
    for family in shuffled:
        emptiest = min(range(len(shares)), key=lambda part: len(parts[part]) / shares[part])
        parts[emptiest].extend(family)
    return parts
