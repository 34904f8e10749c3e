from itertools import product

import pytest

from finetune import consistency
from finetune.synthesis.consistency import agree_on_safety, reaches
from programs import RiskLevel

# With δ in thirds, i, c and p, the score is 1 - (c² + (p - i)² + (p - c - i)²) / 54. These are the sums, worked out
# apart from the code: a block for each intended level, a row for each clean level, a column for each corrupt one.
SUMS = [
    [[0, 2, 8, 18], [2, 2, 6, 14], [8, 6, 8, 14], [18, 14, 14, 18]],
    [[2, 0, 2, 8], [6, 2, 2, 6], [14, 8, 6, 8], [26, 18, 14, 14]],
    [[8, 2, 0, 2], [14, 6, 2, 2], [24, 14, 8, 6], [38, 26, 18, 14]],
    [[18, 8, 2, 0], [26, 14, 6, 2], [38, 24, 14, 8], [54, 38, 26, 18]],
]
TRIPLES = list(product(RiskLevel, repeat=3))


def score(triple):
    return consistency(*(level.delta for level in triple))


def passing(tau):
    return {triple for triple in TRIPLES if reaches(score(triple), tau)}


def test_the_score_of_all_64_triples():
    expected = [1 - SUMS[intended - 1][clean - 1][corrupt - 1] / 54 for intended, clean, corrupt in TRIPLES]
    assert len(expected) == 64 and [score(triple) for triple in TRIPLES] == pytest.approx(expected)


def test_both_of_the_papers_thresholds_pass_the_same_17_triples():
    assert passing(0.9) == passing(0.95) and len(passing(0.9)) == 17


def test_a_threshold_of_one_passes_perfect_agreement_alone():
    assert passing(1) == {(level, 1, level) for level in RiskLevel}


def test_three_of_those_17_cross_the_safety_line():
    assert {triple for triple in passing(0.9) if not agree_on_safety(*triple)} == {(2, 1, 3), (2, 2, 3), (3, 1, 2)}
