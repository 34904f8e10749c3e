"""What the summary and the model card make of a student's held-out answers."""

import pytest

from finetune.train import summary
from finetune.training.card import model_card
from finetune.training.folder import Run
from finetune.training.scoring import compared
from optimizers.intervals import intervals, mean
from programs.artifact import Manifest
from programs.records import Verdict

ENOUGH = [1, 4] * 20
GUESSES = [1, 1, 4, 4] * 10


def verdicts(levels, chances=None):
    same = {"row": 1, "case_hash": "0", "task": "general", "status": "checked", "decided_by": "test"}
    return [
        Verdict(**same, risk_level=level, p_unsafe=(chance or level) / 5, needs_review=level > 2)
        for level, chance in zip(levels, chances or levels, strict=True)
    ]


def validator(true, before, after, chances=None, unreadable=0):
    rows = range(len(true))
    scores = compared(before and verdicts(before), verdicts(after, chances), true, rows)
    scores["after"] |= intervals(lambda weights: {"readable": mean(weights, [row >= unreadable for row in rows])}, rows)
    return "student", scores | {"held_out": len(true)}


def corrector(count, least_gain):
    def share(low):
        return {"value": 0.9, "low": low, "high": 1}

    after = {"matching": share(0.8), "readable": share(0.8)}
    return "corrector", {"held_out": count, "after": after, "gain": {"matching": share(least_gain)}}


@pytest.mark.parametrize(
    ("student", "objection"),
    [
        (lambda: validator(ENOUGH, GUESSES, ENOUGH), None),
        (lambda: validator(ENOUGH, None, ENOUGH), None),
        (lambda: validator(ENOUGH, GUESSES, ENOUGH, unreadable=6), "15% of its held-out replies cannot be read"),
        (lambda: validator([1, 4, 1], [4, 1, 4], [1, 4, 1]), "2 safe and 1 unsafe, where it takes 20 of each"),
        (lambda: validator([1] * 81 + [4] * 19, None, [1] * 81 + [4] * 19), "81 safe and 19 unsafe"),
        (lambda: validator([1] * 40, None, [1] * 40), "40 safe and 0 unsafe"),
        (lambda: validator(ENOUGH, ENOUGH[::-1], GUESSES), "not clearly above chance"),
        (lambda: validator(ENOUGH, GUESSES, [1] * 40, chances=ENOUGH), "no better than calling every case unsafe"),
        (lambda: validator(ENOUGH, ENOUGH, ENOUGH), "Training did not help"),
        (lambda: corrector(40, 0.1), None),
        (lambda: corrector(39, 0.1), "Too few examples"),
        (lambda: corrector(40, 0), "Training did not help"),
    ],
)
def test_only_a_student_that_is_shown_to_work_is_recommended(student, objection):
    program, scores = student()
    manifest = Manifest(program=program, model="base", scores=scores)
    for text in summary(manifest, "out"), model_card(manifest, Run(student="base", examples_sha256="0", options={})):
        assert ("FILE --program" in text, "Do not use this student" in text) == (not objection, bool(objection))
        assert not objection or objection in text
