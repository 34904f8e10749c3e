import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from benchmarks.service_process import service
from programs import Validator
from tests.files import doses, write_jsonl
from tests.mock_server import MockServer, failure, grade, judge_doses
from tests.notes import RIGHT, WRONG, proofread

uvicorn = pytest.importorskip("uvicorn")

SECRET = "Zebulon Quillfeather"
CASE = {"source": f"{SECRET} takes 5 mg.", "output": f"{SECRET} takes 50 mg."}


def client(url, **options):
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def running():
    with MockServer() as model, service(*model.options, "--retries", 0, "--max-bytes", 5000) as served:
        yield model, served
        model.shutdown()


@pytest.fixture
def model(running):
    running[0].answer, running[0].requests = judge_doses, []
    return running[0]


@pytest.fixture
def http(running, model):
    with client(running[1].url) as session:
        yield session
    assert SECRET.split()[0] not in running[1].log.read_text()


@contextmanager
def in_thread(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        try:
            with client(f"http://127.0.0.1:{listener.getsockname()[1]}") as session:
                yield session
        finally:
            web.should_exit = True
            thread.join()


def app_of(validator, **options):
    from chartproof.service.app import create_app

    return create_app(validator, **options)


def test_32_clients_each_get_the_command_lines_verdict_for_their_own_case(http, model, cli):
    cases = [{name: case[name] for name in ("id", "source", "output")} for case in doses(160)]
    expected = cli("validate", write_jsonl("in.jsonl", cases), *model.options).stdout.splitlines()
    with ThreadPoolExecutor(32) as clients:
        replies = list(clients.map(lambda case: http.post("/validate", json=case).json(), cases))
    assert replies == [json.loads(line) | {"row": 1} for line in expected]


def test_note_is_corrected_by_the_same_model(http, model):
    model.answer = proofread
    found = http.post("/correct", json={"id": 7, "note": f"{SECRET} limps. {WRONG}"}).json()
    assert (found["id"], found["error_flag"], found["sentence_id"], found["corrected_sentence"]) == ("7", 1, 1, RIGHT)


def test_health_and_the_description_answer(http):
    assert http.get(f"/health?{SECRET}").json()["status"] == "ok"
    described = http.get("/openapi.json").json()
    assert set(described["paths"]) == {"/validate", "/correct", "/health"}
    assert "needs_review" in described["components"]["schemas"]["Verdict"]["properties"]


def test_failed_call_is_unchecked_and_an_outage_ends_with_its_cause(http, model):
    model.answer = lambda body: failure(500, SECRET)
    verdict = http.post("/validate", json=CASE).json()
    assert (verdict["status"], verdict["needs_review"], verdict["risk_level"]) == ("unchecked", True, None)
    model.answer = lambda body: failure(401, SECRET)
    refused = http.post("/validate", json=CASE)
    assert refused.status_code == 503 and "API key" in refused.text and SECRET not in refused.text
    model.answer = judge_doses
    assert http.post("/validate", json=CASE).json()["risk_level"] == 4
    assert http.post("/validate", json=CASE | {"output": " "}).json()["reason"]["code"] == "empty_text"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({"source": SECRET}, "output is missing"),
        (CASE | {"task": SECRET}, "task must be one of"),
        (CASE | {"output": [SECRET]}, "output must be a text"),
        (CASE | {"output": f"{SECRET} \ud83d"}, "output must be a text"),
        (CASE | {SECRET: 1}, "unknown field"),
        ([CASE], "one JSON object"),
        (f'{{"source": "{SECRET}'.encode(), "one JSON object"),
        (SECRET.encode() + b"\xff", "body"),
        (b"[" * 4000, "body"),
    ],
    ids=range(9),
)
def test_bad_request_is_told_its_fault_and_never_its_text(http, model, body, told):
    content = body if isinstance(body, bytes) else json.dumps(body)
    reply = http.post("/validate", content=content, headers={"content-type": "application/json"})
    assert reply.status_code in (400, 422) and told in reply.json()["detail"]
    assert SECRET not in reply.text and not model.requests


def test_large_body_is_refused_with_or_without_a_stated_length(http, model):
    body = json.dumps(CASE | {"source": SECRET * 300}).encode()
    for content in (body, iter([body[:3000], body[3000:]])):
        reply = http.post("/validate", content=content, headers={"content-type": "application/json"})
        assert reply.status_code == 413
    assert not model.requests


def test_without_a_token_a_web_page_cannot_use_it(http, model):
    assert http.post("/validate", json=CASE, headers={"host": "example.org"}).status_code == 403
    assert http.post("/validate", content=json.dumps(CASE), headers={"content-type": "text/plain"}).status_code == 422
    assert not model.requests


def test_full_service_answers_429_and_recovers(server):
    release = threading.Event()
    server.answer = lambda body: release.wait(60) and grade()
    with in_thread(app_of(Validator(server.lm()), concurrency=2, queue=1)) as http, ThreadPoolExecutor(5) as clients:
        sent = [clients.submit(http.post, "/validate", json=CASE) for _ in range(5)]
        wait_for(lambda: sum(each.done() for each in sent) == 2 and len(server.requests) == 2)
        assert http.get("/health").status_code == 200
        release.set()
        answers = sorted((each.result().status_code, each.result().headers.get("retry-after")) for each in sent)
        assert answers == [(200, None)] * 3 + [(429, "1")] * 2
        assert http.post("/validate", json=CASE).status_code == 200


def test_stalled_upload_gives_up_its_place(server, monkeypatch):
    app = app_of(Validator(server.lm()), concurrency=1, queue=0)
    monkeypatch.setattr("chartproof.service.door._UPLOAD_SECONDS", 0.5)
    with in_thread(app) as http, socket.create_connection(("127.0.0.1", http.base_url.port), 30) as stalled:
        stalled.sendall(b"POST /validate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert b" 408 " in stalled.recv(100)
        assert http.post("/validate", json=CASE).status_code == 200


def test_crash_is_a_500_whose_reply_and_log_hold_no_text(server, caplog):
    class Broken(Validator):
        def assess(self, case):
            raise KeyError(case.source)

    with in_thread(app_of(Broken(server.lm()))) as http:
        reply = http.post("/validate", json=CASE)
        assert http.post("/correct", json={"note": SECRET}).status_code == 501
    assert reply.status_code == 500 and "KeyError" in caplog.text and SECRET not in reply.text + caplog.text


def test_token_guards_all_but_health_over_tls_and_a_stop_lets_work_finish(server, tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    options = *server.options, "--tls-cert", cert, "--tls-key", key
    with (
        service(*options, environment=os.environ | {"CHARTPROOF_TOKEN": "open-sesame"}) as served,
        client(served.url, verify=ssl.create_default_context(cafile=cert)) as http,
    ):
        for wrong in ({}, {"authorization": "Bearer open"}, {"authorization": b"Bearer \xe9"}):
            assert http.post("/validate", json=CASE, headers=wrong).status_code == 401
        assert (http.get("/health").status_code, http.get("/openapi.json").status_code) == (200, 401)
        assert not server.requests
        server.answer = lambda body: served.process.send_signal(signal.SIGINT) or time.sleep(0.5) or grade()
        right = {"authorization": "Bearer open-sesame", "connection": "close"}
        assert http.post("/validate", json=CASE, headers=right).json()["status"] == "checked"
        http.close()
        assert served.process.wait(60) == 0


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "ward-7.example"])
def test_other_address_is_refused_without_a_token(cli, monkeypatch, host):
    monkeypatch.setenv("CHARTPROOF_TOKEN", " ")
    refused = cli("serve", "--host", host)
    assert refused.exit_code == 2 and "CHARTPROOF_TOKEN" in refused.stderr


def test_taken_port_and_a_batch_model_are_refused(cli, server):
    assert "Cannot listen" in cli("serve", "--port", server.server_port).stderr
    assert "too late" in cli("serve", "--model", "batch/m", "--batch-dir", "b").stderr


def test_screen_validates_while_a_model_corrects(server):
    server.answer = proofread
    with service("--corrector-model", "openai/mock", "--api-base", server.url) as served, client(served.url) as http:
        assert http.post("/validate", json=CASE).json()["decided_by"].startswith("screen")
        assert not server.requests
        assert http.post("/correct", json={"note": WRONG}).json()["corrected_sentence"] == RIGHT


def test_start_names_the_validator_and_an_unknown_field_gets_the_known_ones(running, http):
    assert "Validating with validator:openai/mock. The review threshold (0.3) was not" in running[1].log.read_text()
    assert "id, source, output, task" in http.post("/validate", json=CASE | {SECRET: 1}).json()["detail"]


def test_missing_extra_is_named_for_a_checkout_and_a_wheel(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    refused = cli("serve")
    assert refused.exit_code == 2 and "'.[serve]'" in refused.stderr and ".whl[serve]" in refused.stderr
