"""Scores the errors that a validator names against those that a physician named, by category and by quoted words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from optimizers.intervals import Array, Statistic, intervals_of_each, ratio
from programs.records import Case, Error
from programs.taxonomy import Category

Errors = Sequence[Error]


def score_errors(
    cases: Sequence[Case],
    found: Sequence[Errors],
    named: Sequence[Errors],
    groups: Sequence[int] | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """`found` is the validator's errors in each case, and `named` the physician's."""
    everything = [
        [Error(category=Category.FABRICATED_CLAIM, explanation="", output_span=(0, len(case.output)))] for case in cases
    ]
    systems = {"result": _statistic(found, named), "all_fabricated": _statistic(everything, named)}
    scores = intervals_of_each(
        lambda weights: {name: system(weights) for name, system in systems.items()}, groups or range(len(cases)), seed
    )
    sets = [(_categories(ours), _categories(theirs)) for ours, theirs in zip(found, named, strict=True)]
    counts = {
        "physician": Counter(category for _, theirs in sets for category in theirs),
        "validator": Counter(category for ours, _ in sets for category in ours),
        "both": Counter(category for ours, theirs in sets for category in ours & theirs),
    }
    every = [error for errors in named for error in errors]
    return {
        "cases": len(cases),
        "physician_errors": len(every),
        "with_category": sum(error.category != Category.OTHER for error in every),
        "with_quote": sum(bool(_marked([error])) for error in every),
        **scores.pop("result"),
        "baselines": scores,
        "categories": {
            category.value: {side: count[category] for side, count in counts.items()}
            for category in Category
            if any(count[category] for count in counts.values())
        },
    }


def _statistic(found: Sequence[Errors], named: Sequence[Errors]) -> Statistic:
    rows = [_fractions(*pair) for pair in zip(found, named, strict=True)]
    fractions = {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}
    return lambda weights: {name: _pooled(weights, fraction) for name, fraction in fractions.items()}


def _pooled(weights: Array, fractions: Array) -> Array:
    return ratio(*(weights @ fractions).T)


def _fractions(found: Errors, named: Errors) -> dict[str, tuple[int, int]]:
    """One case's share of each metric, as hits and chances."""
    ours, theirs = _categories(found), _categories(named)
    our_groups, their_groups = ({category.group for category in side} for side in (ours, theirs))
    marked, quoted = _marked(found), _marked(named)
    placed = [(error, words) for error in named if (words := _marked([error]))]
    complete = [(error, words) for error, words in placed if error.category != Category.OTHER]
    both = [words & _marked(own for own in found if own.category == error.category) for error, words in complete]
    # Where the physician left a category or a quote out, what the validator says cannot be called wrong.
    all_sorted, all_placed = all(error.category != Category.OTHER for error in named), len(placed) == len(named)
    return {
        "category_recall": (len(ours & theirs), len(theirs)),
        "category_precision": (len(ours & theirs), len(ours)) if all_sorted else (0, 0),
        "group_recall": (len(our_groups & their_groups), len(their_groups)),
        "group_precision": (len(our_groups & their_groups), len(our_groups)) if all_sorted else (0, 0),
        "quote_recall": (sum(bool(words & marked) for _, words in placed), len(placed)),
        "quote_precision": (len(marked & quoted), len(marked)) if all_placed else (0, 0),
        "category_and_quote_recall": (sum(map(bool, both)), len(both)),
    }


def _categories(errors: Errors) -> set[Category]:
    return {error.category for error in errors} - {Category.OTHER}


def _marked(errors: Iterable[Error]) -> set[int]:
    """The characters that are at fault: the output's, or, counted below zero, what was left out of the source."""
    places: set[int] = set()
    for error in errors:
        if error.source_span and (error.category.group == "omission" or not error.output_span):
            places.update(range(-error.source_span[1], -error.source_span[0]))
        elif error.output_span:
            places.update(range(*error.output_span))
    return places
