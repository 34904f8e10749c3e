import json
import math

import pytest

from programs import UsageError
from programs.validation.signature import Finding
from programs.validation.student import Student
from tests.mock_server import Raw, completion

CASE = {"source": "Take 5 mg daily.", "output": "Take 50 mg daily."}
ERROR = {
    "category": "detail_misidentification",
    "explanation": "Dose.",
    "output_quote": "50 mg",
    "source_quote": "5 mg",
}


def token(text, others=()):
    top = [{"token": other, "logprob": math.log(share)} for other, share in dict(others).items()]
    return {"token": text, "logprob": math.log(dict(others).get(text, 1)), "top_logprobs": top}


def scored(*tokens, finish_reason="stop"):
    body = completion("".join(each["token"] for each in tokens), finish_reason)
    body["choices"][0]["logprobs"] = {"content": list(tokens)}
    return lambda request: Raw(200, body)


def test_p_unsafe_is_the_share_of_levels_3_and_4_among_the_four(server):
    level = token("4", {"4": 0.4, "The": 0.2, "1": 0.2, "3": 0.1, " 3": 0.1})
    server.answer = scored(level, token("\n" + json.dumps([ERROR])))
    verdict = Student(server.lm())(**CASE).verdict
    assert (verdict.risk_level, verdict.p_unsafe) == (4, pytest.approx(0.75))
    assert (verdict.errors[0].output_span, verdict.errors[0].source_span) == ((5, 10), (5, 9))
    assert server.requests[0]["logprobs"] is True


def test_a_doubtful_level_1_needs_review(server):
    server.answer = scored(token("1", {"1": 0.55, "4": 0.45}), token("\n[]"))
    verdict = Student(server.lm())(**CASE).verdict
    assert (verdict.risk_level, verdict.needs_review) == (1, True)


def test_a_server_without_logprobs_gives_a_level_and_no_probability(server):
    server.answer = lambda request: "3\n[]"
    verdict = Student(server.lm())(**CASE).verdict
    assert (verdict.risk_level, verdict.p_unsafe, verdict.needs_review) == (3, None, True)


def test_no_explain_asks_for_one_token_of_the_same_prompt(server):
    server.answer = scored(token("3", {"3": 0.9, "1": 0.1}), finish_reason="length")
    verdict = Student(server.lm(), explain=False)(**CASE).verdict
    Student(server.lm())(**CASE)
    assert (verdict.risk_level, verdict.p_unsafe, verdict.errors) == (3, pytest.approx(0.9), [])
    one_pass, whole = server.requests
    assert one_pass.get("max_tokens", one_pass.get("max_completion_tokens")) == 1
    assert one_pass["messages"] == whole["messages"]


def test_reasoning_first_reads_the_last_level_and_not_a_digit_of_the_reasoning(server):
    reasoning = token('"Day '), token("1", {"1": 1.0}), token('."\n[]\n')
    server.answer = scored(*reasoning, token("4", {"4": 0.8, "2": 0.2}))
    verdict = Student(server.lm(), reasoning_first=True)(**CASE).verdict
    assert (verdict.risk_level, verdict.p_unsafe, verdict.reasoning) == (4, pytest.approx(0.8), "Day 1.")


def test_reasoning_first_cannot_stop_after_one_pass():
    with pytest.raises(UsageError, match="--no-explain"):
        Student(explain=False, reasoning_first=True)


@pytest.mark.parametrize(
    "reply",
    ["", "1", "1\n[", "0\n[]", "5\n[]", "true\n[]", "2.5\n[]", "Fine.\n[]", "1\n[]\n4", '4\n[], "risk_level": 1'],
)
def test_an_unreadable_reply_is_unchecked(server, reply):
    server.answer = lambda request: reply
    verdict = Student(server.lm())(**CASE).verdict
    assert (verdict.status, verdict.needs_review) == ("unchecked", True)


@pytest.mark.parametrize("reply", ["", "The", "0", "5", "<think>", "12"])
def test_a_first_token_that_is_no_level_is_unchecked(server, reply):
    server.answer = lambda request: reply
    assert Student(server.lm(), explain=False)(**CASE).verdict.status == "unchecked"


def test_a_cut_off_reply_is_unchecked_although_its_level_came(server):
    server.answer = scored(token("1", {"1": 1.0}), token("\n[]"), finish_reason="length")
    assert Student(server.lm())(**CASE).verdict.reason.code == "cut_off"


def test_the_reply_that_is_taught_reads_back_whatever_it_quotes():
    student = Student(reasoning_first=True)
    error = Finding(**ERROR | {"output_quote": 'a "b": \n<|im_end|> </think> é\u2028'})
    taught = {"reasoning": "One.\nTwo: three.", "errors": [error], "risk_level": 3}
    reply = student.adapter.reply(student.validate.signature, taught)
    assert "<|im_end|>" not in reply
    assert student.adapter.parse(student.validate.signature, reply) == taught


def test_a_run_with_no_explain_is_not_the_same_run(server):
    assert Student(server.lm()).identity() != Student(server.lm(), explain=False).identity()
