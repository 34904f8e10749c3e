import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs import Repairer, Validator
from programs.correction.edits import Edit, apply_edits
from programs.errors import Unchecked
from tests.mock_server import failure, grade, inputs_of

SOURCE = "Pneumonia of the left lung. Start amoxicillin 500 mg daily. Return on Monday."
OUTPUT = "Left  pneumonia.\r\nStart amoxicillin 50 mg daily.\r\nReturn on Monday."
DOSE = {"category": "detail_misidentification", "explanation": "Dose.", "output_quote": "50 mg"}
DOSE |= {"source_quote": "500 mg"}


def edits(*pairs):
    return {"reasoning": "Mended.", "edits": [{"quote": quote, "replacement": new} for quote, new in pairs]}


def asks_for_edits(body):
    return "errors" in inputs_of(body)


@pytest.fixture
def repair(server):
    """The verdict, from a model that gives these replies in turn."""

    def run(*replies, output=OUTPUT, source=SOURCE, attempts=1, **case):
        queue = list(replies)
        server.answer = lambda body: queue.pop(0)
        repairer = Repairer(Validator(server.lm(retries=0)), attempts=attempts)
        verdict = repairer(source=source, output=output, **case).verdict
        assert not queue and len(server.requests) == len(replies)
        return verdict

    return run


def test_repair_changes_only_the_quoted_words_and_the_case_stays_flagged(repair):
    verdict = repair(grade(4, errors=[DOSE]), edits(("50 mg", "500 mg")), grade(1))
    assert verdict.repair.output == OUTPUT.replace("50 mg", "500 mg")
    assert (verdict.risk_level, verdict.needs_review, verdict.repair_status) == (4, True, "offered")
    assert (verdict.repair.risk_level, verdict.repair.p_unsafe) == (1, 0.05)


def test_both_validations_are_the_validators_own_requests(repair, server):
    verdict = repair(grade(4, errors=[DOSE]), edits(("50 mg", "500 mg")), grade(1))
    server.answer = lambda body: grade()
    for output in (OUTPUT, verdict.repair.output):
        Validator(server.lm())(source=SOURCE, output=output)
    assert server.requests[3:] == [server.requests[0], server.requests[2]]


@pytest.mark.parametrize(
    ("before", "after", "offered"),
    [
        (grade(4), grade(3), True),
        (grade(2, 0.5), grade(2, 0.1), True),
        (grade(4, 0.99), grade(4, 0.9), False),
        (grade(3), grade(4), False),
        (grade(1, 0.5), grade(2, 0.1), False),
    ],
)
def test_repair_is_offered_only_if_the_risk_fell(repair, before, after, offered):
    verdict = repair(before | {"errors": [DOSE]}, edits(("50 mg", "500 mg")), after)
    assert (bool(verdict.repair), verdict.repair_status) == (offered, "offered" if offered else "risk_not_lower")


@pytest.mark.parametrize(
    ("reply", "status"), [(grade(1), "not_flagged"), (grade(1, 0.5), "no_errors"), ("", "unchecked")]
)
def test_no_edit_is_asked_for_without_something_to_mend(repair, reply, status):
    assert repair(reply).repair_status == status


@pytest.mark.parametrize(
    ("replies", "status", "again"),
    [
        ([edits()], "no_edit", False),
        ([edits(("5 mg", "500 mg"))], "bad_edit", False),
        ([failure(500)], "server_error", True),
        ([edits(("50 mg", "500 mg")), "not JSON"], "unreadable_reply", True),
    ],
)
def test_failed_repair_keeps_the_verdict_and_says_why(repair, replies, status, again):
    verdict = repair(grade(4, errors=[DOSE]), *replies)
    assert (verdict.risk_level, verdict.repair, verdict.repair_status) == (4, None, status)
    assert verdict.worth_retrying == again


@pytest.mark.parametrize(
    "deletion",
    [
        [(OUTPUT, "")],
        [(OUTPUT, "See the chart.")],
        [("Start amoxicillin 50 mg daily.", "")],
        [(" 50 mg", "")],
        [("50 mg", "as directed")],
        [("50 mg", "500 mg"), ("Return on Monday.", "")],
    ],
)
def test_deleting_what_should_be_said_is_no_repair(repair, deletion):
    assert repair(grade(4, errors=[DOSE]), edits(*deletion)).repair_status == "deletes_content"


def test_small_deletion_that_the_validator_then_misses_is_no_repair(repair):
    missed = {"category": "missing_context", "explanation": "How often?", "source_quote": "daily"}
    verdict = repair(grade(4, errors=[DOSE]), edits(("50 mg daily", "500 mg")), grade(2, errors=[missed]))
    assert verdict.repair_status == "deletes_content"


def test_invented_passage_may_be_deleted(repair):
    invented = " Biopsy shows lymphoma. Oncology will arrange chemotherapy."
    error = {"category": "fabricated_claim", "explanation": "Invented.", "output_quote": "lymphoma"}
    verdict = repair(grade(4, errors=[error]), edits((invented, "")), grade(1), output=SOURCE + invented)
    assert verdict.repair.output == SOURCE


def test_second_try_is_told_why_the_first_was_not_used(repair, server):
    replies = grade(4, errors=[DOSE]), edits((" 50 mg", "")), edits(("50 mg", "500 mg")), grade(1)
    assert repair(*replies, attempts=2).repair.risk_level == 1
    first, second = (inputs_of(body)["last_try"] for body in filter(asks_for_edits, server.requests))
    assert first is None and "removed" in second


@pytest.mark.parametrize(("last", "level", "day"), [(grade(1), 1, "Mondays"), (grade(4), 3, "Monday")])
def test_second_try_goes_on_from_the_first_and_the_best_is_offered(repair, last, level, day):
    first = grade(4, errors=[DOSE]), edits(("50 mg", "500 mg")), grade(3)
    verdict = repair(*first, edits(("Monday", "Mondays")), last, attempts=2)
    assert verdict.repair.risk_level == level
    assert verdict.repair.output == OUTPUT.replace("50 mg", "500 mg").replace("Monday", day)


@pytest.mark.parametrize(
    "quotes", [["5 mg"], ["daily"], ["take 25 mg"], ["Take … daily"], [""], ["Take 25 mg", "25 mg daily"]]
)
def test_edit_with_no_sure_place_is_refused(quotes):
    with pytest.raises(Unchecked):
        apply_edits("Take 25 mg daily, then 0.5 mg daily.", [Edit(quote=quote, replacement="x") for quote in quotes])


@given(st.lists(st.tuples(st.text(" \t\r\n\u00a0-*«", min_size=1, max_size=3), st.none() | st.text()), max_size=8))
def test_text_outside_the_edits_stays_byte_for_byte(parts):
    text = "".join(f"{gap}word{n}" for n, (gap, _) in enumerate(parts))
    made = [Edit(quote=f"word{n}", replacement=new) for n, (_, new) in enumerate(parts) if new is not None]
    expected = "".join(gap + (f"word{n}" if new is None else new) for n, (gap, new) in enumerate(parts))
    assert apply_edits(text, made[::-1]) == expected
