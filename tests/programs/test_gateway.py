import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from dspy import lm15

from programs import RunStopped, UsageError, Validator, make_lm
from programs.models.failures import classify
from programs.models.ledger import Ledger
from tests.conftest import ROOT
from tests.llama_server import free_port
from tests.mock_server import MockServer, Raw, completion, failure, grade

CASE = {"source": "Give 5 mg daily.", "output": "Give 50 mg daily."}
# DSPy's own client, and LiteLLM.
both_clients = pytest.mark.parametrize("name", ["openai/mock", "hosted_vllm/mock"])


def verdict(server, name="openai/mock", **options):
    return Validator(server.lm(name, **options))(**CASE).verdict


@both_clients
@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (failure(429), "rate_limited"),
        (failure(500), "server_error"),
        (failure(503), "server_error"),
        (failure(504), "timeout"),
    ],
)
def test_failing_server_gets_bounded_retries(server, name, reply, code):
    server.answer = lambda body: reply
    assert verdict(server, name, retries=2).reason.code == code
    assert len(server.requests) == 3


@both_clients
def test_dropped_connection_fails_one_case_and_not_the_run(server, name):
    server.answer = lambda body: Raw(0, None)
    assert verdict(server, name, retries=1).worth_retrying


@both_clients
def test_hanging_server_times_out(server, name):
    released = threading.Event()
    server.answer = lambda body: released.wait(30) and grade()
    assert verdict(server, name, timeout=0.2, retries=1).reason.code == "timeout"
    released.set()


@both_clients
def test_retry_after_is_obeyed_up_to_a_minute(server, name, monkeypatch):
    pauses = []
    monkeypatch.setattr(Ledger, "pause", lambda self, seconds: pauses.append(seconds))
    replies = iter([failure(429, headers={"Retry-After": 7}), failure(429, headers={"Retry-After": 9999}), grade(4)])
    server.answer = lambda body: next(replies)
    assert verdict(server, name).risk_level == 4
    assert [pause for pause in pauses if pause] == [7, 60]


@both_clients
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (failure(401, "Incorrect API key"), "API key"),
        (failure(404, "The model `mock` does not exist"), "does not know the model"),
        (failure(400, "Invalid model name passed in"), "does not know the model"),
    ],
)
def test_wrong_key_or_model_stops_at_once(server, name, reply, cause):
    server.answer = lambda body: reply
    with pytest.raises(RunStopped, match=cause):
        verdict(server, name)
    assert len(server.requests) == 1


@both_clients
def test_dead_server_stops_the_run(server, name):
    with pytest.raises(RunStopped, match="Cannot connect"):
        Validator(make_lm(name, api_base=f"http://127.0.0.1:{free_port()}/v1"))(**CASE)


def test_empty_account_stops_the_run(server):
    server.answer = lambda body: failure(429, "Quota", code="insufficient_quota")
    with pytest.raises(RunStopped, match="no credit"):
        verdict(server)


@both_clients
@pytest.mark.parametrize("option", ["temperature", "response_format"])
@pytest.mark.parametrize("message", ["Unsupported parameter: '{}'", "Bad request"])
def test_rejected_option_is_dropped_for_good(server, name, option, message):
    server.answer = lambda body: failure(400, message.format(option)) if option in body else grade(4)
    validator = Validator(server.lm(name))
    assert [validator(**CASE).verdict.risk_level for _ in range(2)] == [4, 4]
    assert len(server.requests) == 3


def test_one_rejected_case_costs_the_others_no_option(server):
    validator = Validator(server.lm())
    server.answer = lambda body: failure(400, "Blocked by policy")
    assert validator(**CASE).verdict.reason.code == "request_rejected"
    server.answer = lambda body: grade()
    validator(**CASE)
    assert {"temperature", "response_format"} <= server.requests[-1].keys()


@both_clients
@pytest.mark.parametrize(
    "reply",
    [
        failure(400, "Too big", code="context_length_exceeded"),
        failure(400, "This model's maximum context length is 4096 tokens."),
        failure(400, "the request exceeds the available context size, try increasing it"),
    ],
)
def test_case_past_the_context_is_unchecked(server, name, reply):
    server.answer = lambda body: reply
    assert verdict(server, name).reason.code == "context_exceeded"
    assert len(server.requests) == 1


def test_prompt_that_the_server_shortened_is_unchecked(server):
    server.answer = lambda body: Raw(
        200, completion('{"reasoning": "", "errors": [], "risk_level": 1}', prompt_tokens=4096)
    )
    validator = Validator(server.lm())
    assert validator(source="word " * 9000, output="word").verdict.reason.code == "context_exceeded"
    assert validator(source="word " * 3000, output="word").verdict.risk_level == 1


def test_ollama_is_asked_for_enough_context(server):
    message = {"role": "assistant", "content": '{"reasoning": "", "errors": [], "risk_level": 2}'}
    server.answer = lambda body: Raw(200, {"model": "mock", "message": message, "done": True, "done_reason": "stop"})
    lm = make_lm("ollama_chat/mock", api_base=server.url.removesuffix("/v1"))
    assert Validator(lm)(source="word " * 20_000, output="word").verdict.risk_level == 2
    (chat,) = [request for request in server.requests if "messages" in request]
    assert chat["options"]["num_ctx"] > 25_000


def test_overloaded_server_gets_fewer_calls_at_once(server):
    room = threading.Semaphore(6)

    def answer(body):
        if not room.acquire(blocking=False):
            return failure(429)
        time.sleep(0.05)
        room.release()
        return grade()

    server.answer = answer
    validator = Validator(server.lm(retries=6))
    with ThreadPoolExecutor(48) as pool:
        assert set(pool.map(lambda _: validator(**CASE).verdict.status, range(96))) == {"checked"}


@pytest.mark.parametrize("name", ["local-model", "SomeLab/Some-Model", "openai/SomeLab/Some-Model"])
def test_any_name_works_on_a_named_server(server, name):
    assert verdict(server, name).status == "checked"
    assert server.requests[0]["model"] == name.removeprefix("openai/")


def test_server_from_the_environment_is_used(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert Validator(make_lm("openai/mock"))(**CASE).verdict.status == "checked"


@pytest.mark.parametrize(
    ("name", "options"),
    [("gpt", {}), ("openai/", {}), ("batch/gpt", {}), ("openai/gpt", {"api_base": "localhost:8000"})],
)
def test_name_that_does_not_say_where_to_go_is_refused(name, options):
    with pytest.raises(UsageError):
        make_lm(name, **options)


@both_clients
def test_text_for_this_machine_never_goes_through_a_proxy(server, name, monkeypatch):
    with MockServer() as proxy:
        for variable in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(variable, "intranet.example")
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        command = [sys.executable, "-m", "chartproof", "validate", ROOT / "examples/cases.csv"]
        subprocess.run([*command, "--model", name, "--api-base", server.url], check=True)
        proxy.shutdown()
    assert (len(server.requests), proxy.requests) == (6, [])


@both_clients
@pytest.mark.parametrize("finish_reason", ["abort", "error", "insufficient_system_resource"])
def test_reply_that_the_server_broke_off_is_asked_again_and_never_read(server, name, finish_reason):
    server.answer = lambda body: Raw(200, completion(f"A draft:\n```json\n{json.dumps(grade())}\n```", finish_reason))
    assert verdict(server, name, retries=1).reason.code == "server_error"
    assert len(server.requests) == 2


def test_missing_library_of_a_provider_stops_the_run():
    error = lm15.TransportError("Failed.")
    error.__cause__ = ModuleNotFoundError(name="boto3")
    failure = classify(error, "bedrock/big")
    assert isinstance(failure, RunStopped) and "boto3" in str(failure)
