from itertools import product

import pytest

from programs import Ensemble, Validator
from tests.mock_server import failure, grade


@pytest.fixture
def vote(server):
    """The verdict of members that give these levels; 0 is a member that fails."""
    server.answer = lambda body: grade(level) if (level := int(body["model"])) else failure(500)
    members = {level: Validator(server.lm(f"openai/{level}", retries=0)) for level in range(5)}
    return lambda *levels: Ensemble([members[level] for level in levels])(source="a b", output="a").verdict


@pytest.mark.parametrize(("levels", "level"), [((1, 1), 1), ((2, 3), 3), ((1, 4), 3), ((1, 1, 3), 2), ((3, 4, 4), 4)])
def test_level_is_the_mean_with_ties_going_up(vote, levels, level):
    assert vote(*levels).risk_level == level


def test_one_members_flag_is_enough_for_review(vote):
    assert [vote(1, 1, 2).needs_review, vote(1, 1, 3).needs_review] == [False, True]


def test_failure_among_safe_votes_is_unchecked_and_names_the_member(vote):
    verdict = vote(1, 0)
    assert verdict.worth_retrying and "validator:openai/0" in verdict.reason.message


def test_failure_never_lowers_the_risk(vote):
    for others in product(range(1, 5), repeat=2):
        failed = vote(*others, 0)
        assert failed.needs_review
        if max(others) < 3:
            assert failed.status == "unchecked"
        else:
            highest = vote(*others, 4)
            assert failed.risk_level >= max(highest.risk_level, *others) and failed.p_unsafe >= highest.p_unsafe
