import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs import Cascade, UsageError, Validator
from programs.errors import Unchecked
from programs.records import Assessment
from programs.validation.base import BaseValidator
from tests.files import write_jsonl
from tests.mock_server import failure, grade

CASE = {"source": "Give 5 mg.", "output": "Give 50 mg."}
SHARE = st.floats(0, 1)


class Sure(BaseValidator):
    """A validator with one opinion of every case; without a level, it can check none."""

    concurrency = 1

    def __init__(self, level, p_unsafe=None, threshold=0.3, name="screen:sure"):
        super().__init__(threshold)
        self.level, self.p_unsafe, self.called = level, p_unsafe, name

    @property
    def name(self):
        return self.called

    def assess(self, case):
        if not self.level:
            raise Unchecked("not_english", "Beyond it.")
        return Assessment(risk_level=self.level, p_unsafe=self.p_unsafe)


@pytest.mark.parametrize(
    ("level", "p_unsafe", "settled"),
    [(1, 0.05, True), (4, 0.95, True), (1, 0.1, False), (4, 0.9, False), (1, None, False), (None, None, False)],
)
def test_model_is_asked_only_what_the_screen_is_not_sure_of(server, level, p_unsafe, settled):
    server.answer = lambda body: grade(3)
    verdict = Cascade(Sure(level, p_unsafe), Validator(server.lm()), low=0.1, high=0.9)(**CASE).verdict
    expected = ("screen:sure", level, 0) if settled else ("validator:openai/mock", 3, 1)
    assert (verdict.decided_by, verdict.risk_level, len(server.requests)) == expected


@given(st.none() | st.integers(1, 4), st.none() | SHARE, SHARE, st.tuples(SHARE, SHARE).map(sorted))
def test_only_the_model_can_lift_a_flag_whatever_the_cuts(level, p_unsafe, threshold, cuts):
    screen = Sure(level, p_unsafe, threshold)
    verdict = Cascade(screen, Sure(1, name="model"), *cuts)(**CASE).verdict
    assert verdict.decided_by == "model" or verdict == screen(**CASE).verdict
    assert verdict.decided_by == "model" or not verdict.needs_review or verdict.risk_level.unsafe


def test_failed_model_leaves_the_case_unchecked(server):
    server.answer = lambda body: failure(500)
    verdict = Cascade(Sure(1, 0.2), Validator(server.lm(retries=0)), 0.1, 0.9)(**CASE).verdict
    assert (verdict.status, verdict.needs_review, verdict.worth_retrying) == ("unchecked", True, True)


def test_cuts_must_be_in_order_and_belong_to_the_run():
    with pytest.raises(UsageError):
        Cascade(Sure(1), Sure(1), low=0.6, high=0.5)
    assert Cascade(Sure(1), Sure(1), 0.1, 0.9).identity() != Cascade(Sure(1), Sure(1), 0.2, 0.9).identity()


def test_command_hands_the_model_what_is_beyond_the_real_screen(cli, server):
    cases = write_jsonl("in.jsonl", [{"source": "Can I take it?", "output": "Yes.", "task": "medication2answer"}])
    result = cli("validate", cases, "--cascade", *server.options)
    assert (result.exit_code, json.loads(result.stdout)["decided_by"]) == (0, "validator:openai/mock")
    assert "cascade(screen:" in result.stderr and "The screen settled 0" in result.stderr
    assert cli("validate", cases, "--cascade").exit_code == 2
