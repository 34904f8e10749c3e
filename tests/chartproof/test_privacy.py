"""Patient text goes only to the named model and the named output."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from programs import Screen
from tests.files import doses, write_jsonl
from tests.mock_server import Raw, completion, failure, grade, inputs_of

MARKER = "Zqxmarker"

# Runs the command with every logger wide open, and notes each connection and each file opened for writing.
WATCHED = """
import atexit, json, logging, os, sys
seen = {"network": [], "written": []}
def note(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        seen["network"].append(str(arguments[1][0]))
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        seen["network"].append(str(arguments[0]))
    elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(arguments[0], int):
        seen["written"].append(os.fsdecode(arguments[0]))
sys.addaudithook(note)
atexit.register(lambda: print(json.dumps(seen)))
logging.basicConfig(level=logging.INFO)
from chartproof.cli import main
main()
"""


def watched(tmp_path, *arguments):
    """Runs with an empty home and temporary folder, and checks that the marker is in neither, nor in any message."""
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_OFFLINE")}
    environment |= dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(elsewhere))
    environment |= {"HF_HUB_CACHE": constants.HF_HUB_CACHE, "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", WATCHED, *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=elsewhere, capture_output=True, text=True)
    seen = json.loads(done.stdout.splitlines()[-1])
    assert MARKER not in done.stdout + done.stderr
    named = {Path(argument) for argument in arguments if isinstance(argument, Path)}
    touched = {*tmp_path.rglob("*"), *(elsewhere / name for name in seen["written"])} - named
    holders = [path for path in touched if path.is_file() and MARKER.encode() in path.read_bytes()]
    return done.returncode, holders, set(seen["network"])


@pytest.fixture
def marked(tmp_path):
    rows = [
        row | {"source": f"{row['source']} Seen by {MARKER}.", "output": f"{row['output']} {MARKER}"}
        for row in doses(12)
    ]
    return write_jsonl(tmp_path / "in.jsonl", rows)


def echoing(body):
    """Fails in several ways, each of which repeats the patient text."""
    text = body["messages"][-1]["content"]
    replies = [failure(500, text), failure(400, text), text, Raw(200, completion(text, "length")), Raw(200, text)]
    replies += [grade(9, reasoning=text), grade(4, reasoning=text)]
    return replies[int(inputs_of(body)["source"].split()[1].rstrip(":")) % len(replies)]


@pytest.mark.parametrize("model", ["openai/mock", "hosted_vllm/mock"])
def test_failing_run_leaks_nothing_and_calls_only_its_model(server, marked, tmp_path, model):
    server.answer = echoing
    options = "--model", model, "--api-base", server.url, "--retries", 1
    assert watched(tmp_path, "validate", marked, "-o", tmp_path / "out.jsonl", *options) == (3, [], {"127.0.0.1"})
    assert MARKER in (tmp_path / "out.jsonl").read_text()


def test_stopped_run_keeps_text_only_in_its_journal(server, marked, tmp_path):
    server.answer = lambda body: grade(reasoning=MARKER) if len(server.requests) < 3 else failure(401, MARKER)
    code, holders, _ = watched(
        tmp_path, "validate", marked, "-o", tmp_path / "out.jsonl", "--concurrency", 1, *server.options
    )
    assert (code, holders) == (4, [tmp_path / "out.jsonl.journal"])


def test_compile_that_stops_midway_logs_no_example(server, marked, tmp_path):
    server.answer = lambda body: grade()
    options = "--optimizer", "bootstrap-search", "--max-calls", 9, *server.options
    assert watched(tmp_path, "compile", "validator", "--train", marked, "-o", tmp_path / "saved", *options) == (
        4,
        [],
        {"127.0.0.1"},
    )


def test_screen_tries_no_connection_once_its_encoder_is_on_disk(marked, tmp_path):
    Screen()(source="Give 5 mg daily.", output="Take 50 mg a day.")
    assert watched(tmp_path, "validate", marked, "-o", tmp_path / "out.jsonl") == (0, [], set())
