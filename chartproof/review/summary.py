"""What the page says of how a run did against labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest

from chartproof.review.entries import flagged
from data.stored import Outcome
from optimizers.calibrated import review_score
from optimizers.validation_scores import Grades

_CURVE_POINTS = 200


def against_labels(pairs: Sequence[tuple[Any, Any]]) -> dict[str, Any]:
    """The confusion matrix, the run's reviews saved and cases missed, and the same at every other threshold."""
    results, labels = [result for result, _ in pairs], [row.label for _, row in pairs]
    if isinstance(results[0], Outcome):
        grades = Grades.of(results, labels)
        faulty, matrix, curve = grades.unsafe, grades.confusion(), _curve(results, grades.unsafe)
    else:
        faulty, curve = np.array([label.error_flag == 1 for label in labels]), []
        given = np.array([2 if result.error_flag is None else result.error_flag for result in results])
        matrix = [np.bincount(given[faulty == true], minlength=3).tolist() for true in (False, True)]
    cleared = np.array([not flagged(result) for result in results])
    return {
        "from_queue": sum(row.from_queue for _, row in pairs),
        "matrix": matrix,
        "saved": _share(cleared),
        "missed": _share(cleared[faulty]),
        "curve": curve,
    }


def _curve(verdicts: Sequence[Outcome], unsafe: Any) -> list[dict[str, int]]:
    """The counts as the threshold passes each score. No threshold clears a case that scores 1."""
    every = np.array([review_score(verdict) for verdict in verdicts])
    scores, bins = np.unique(every[every < 1], return_inverse=True)
    saved, missed = np.bincount(bins).cumsum(), np.bincount(bins, unsafe[every < 1]).cumsum()
    shown = np.linspace(0, len(scores) - 1, min(len(scores), _CURVE_POINTS)).round().astype(int)
    return [{"saved": int(saved[at]), "missed": int(missed[at])} for at in shown]


def _share(hits: Any) -> dict[str, float]:
    """With its exact interval: a bootstrap would call no miss in ten cases a certainty."""
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci() if len(hits) else (0, 1)
    return {"count": int(hits.sum()), "of": len(hits), "low": float(low), "high": float(high)}
