"""An OpenAI-compatible server on loopback whose answers a test scripts."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A whole HTTP reply. Status 0 drops the connection."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def completion(text, finish_reason="stop", prompt_tokens=100, **message):
    return {
        "id": "reply",
        "object": "chat.completion",
        "model": "mock",
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
        ],
        "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 20, "total_tokens": prompt_tokens + 20},
    }


def failure(status, message="failed", headers=None, **details):
    return Raw(status, {"error": {"message": message, **details}}, headers or {})


def grade(level=1, p_unsafe=None, errors=(), reasoning="Compared."):
    """A validator's answer."""
    if p_unsafe is None:
        p_unsafe = 0.9 if level in (3, 4) else 0.05
    return {"reasoning": reasoning, "errors": list(errors), "risk_level": level, "p_unsafe": p_unsafe}


def inputs_of(body):
    """The fields of the case in a request."""
    return json.loads(body["messages"][-1]["content"])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        reply = _as_raw(self.server.answer(body))
        if not reply.status:
            self.close_connection = True
            return
        payload = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(payload),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *args):
        pass


class MockServer(ThreadingHTTPServer):
    """`answer` takes a request's body and gives a reply's text, a JSON answer, or a `Raw`."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.answer = lambda body: grade()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = ["--model", "openai/mock", "--api-base", self.url]
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def lm(self, name="openai/mock", **options):
        from programs import make_lm

        return make_lm(name, api_base=self.url, **options)

    def handle_error(self, request, client_address):
        """Clients that time out or are killed hang up, which is what the tests want of them."""


def judge_doses(body):
    """The right answer to the cases of `tests.files.doses`."""
    if "50 mg" not in inputs_of(body)["output"]:
        return grade(1)
    error = {"category": "detail_misidentification", "explanation": "Tenfold dose."}
    return grade(4, errors=[error | {"output_quote": "50 mg", "source_quote": "5 mg"}])


def answer_batch(folder, answer, name="results.jsonl"):
    """Does a batch runner's work on the requests in a folder, and gives their bodies."""
    requests = [json.loads(line) for path in folder.glob("requests-*") for line in path.read_text().splitlines()]
    with (folder / name).open("w") as file:
        for request in reversed(requests):
            reply = _as_raw(answer(request["body"]))
            response = {"status_code": reply.status, "body": reply.body}
            print(json.dumps({"custom_id": request["custom_id"], "response": response, "error": None}), file=file)
    return [request["body"] for request in requests]


def _as_raw(reply):
    return (
        reply
        if isinstance(reply, Raw)
        else Raw(200, completion(reply if isinstance(reply, str) else json.dumps(reply)))
    )
