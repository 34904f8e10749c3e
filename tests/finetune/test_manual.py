"""The examples of the pages on distilling. The teacher is a mock, and each hub name is a folder with a tiny model."""

import json
import re
import shutil
from pathlib import Path

import pytest

from finetune import synthesize
from finetune.training.examples import read_examples
from programs import load
from tests.conftest import ROOT
from tests.files import write_csv
from tests.finetune.teacher import teach, write_inputs
from tests.mock_server import inputs_of
from tests.test_docs import blocks, commands
from tests.tiny_model import graded_outputs, one_thread, save_tiny_model, write_rows  # noqa: F401

BLOCKS = [block for page in ("distill", "training") for block in blocks(ROOT / f"docs/{page}.md")]
# The encoder's example runs in test_encoder.py, compiling in test_distill.py, and the speed figures need public data.
SHELL = [text for _, text in BLOCKS if commands(text) and not re.search("my-screen|compile|train_speed", text)]


def answer(body):
    if body["model"] == "student":
        return "1\n[]"
    return {"reasoning": "Fits.", "has_error": False} if "note" in inputs_of(body) else teach(body)


@pytest.fixture
def readers_files(cli, server, student, tmp_path, monkeypatch):
    """The base model has learnt the job already, so that a few steps leave a student that works."""
    server.answer = answer
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    for name in ("Qwen/Qwen3-4B", "HuggingFaceTB/SmolLM2-135M-Instruct"):
        shutil.copytree(student / "merged", name)
    write_inputs(tmp_path, 6)
    write_csv("cases.csv", [{"source": "Day 99: the wound is clean.", "output": "The wound is not clean."}])
    write_csv("test.csv", [{"source": "His ankle is sore after a long run."}])
    write_csv("notes.csv", [{"text": f"Day {day}: well.", "error_flag": 0} for day in range(2)])


@pytest.mark.parametrize("block", SHELL, ids=lambda block: " ".join(commands(block)[0][:4]))
def test_commands_run(block, cli, server, student, readers_files):
    script = commands(block.replace("http://localhost:8000/v1", server.url))
    if "--teacher rules" in block:
        doses = range(10, 16)
        write_rows(Path("inputs.jsonl"), [{"source": f"Give aspirin {n} mg daily for left leg pain."} for n in doses])
    if "--teach corrector" in block:
        save_tiny_model(Path("Qwen/Qwen3-4B"), max_position_embeddings=900)
    if script[0][0] == "filter":
        synthesize("inputs.jsonl", "synthesized.jsonl", server.lm())
    if script[0][0] == "train":
        write_rows(Path("examples.jsonl"), graded_outputs(4))
    if script[0][0] == "validate":
        shutil.copytree(student, "student")
    for command in script:
        result = cli(*command)
        assert result.exit_code == 0, (command, result.stderr)
        if command[0] in ("train", "distill"):
            out = command[command.index("-o") + 1]
            assert load(out).kind == out


def test_python_runs(readers_files):
    (block,) = (text for language, text in BLOCKS if language == "python")
    exec(block, names := {})
    assert names["verdict"].status == "checked"


def test_the_lines_of_json_are_examples(tmp_path):
    kinds = []
    for line in (text for language, text in BLOCKS if language == "json"):
        kinds.append(read_examples(write_rows(tmp_path / "examples.jsonl", [json.loads(line)]))[0].kind)
    assert kinds == ["student", "corrector"]
