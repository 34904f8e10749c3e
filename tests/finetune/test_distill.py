import json
import re
import shutil
import signal
import sys

import pytest
from click.testing import CliRunner

from finetune import distill, synthesize
from finetune.distill import EXAMPLES, SYNTHESIZED
from finetune.distill import command as distill_command
from finetune.filter import command as filter_command
from finetune.synthesis.options import FilterOptions, SynthesisOptions
from finetune.synthesize import command as synthesize_command
from programs import RunStopped, load
from programs.records import source_hash
from tests.conftest import ROOT
from tests.finetune.teacher import generating, read, start, teach, write_inputs
from tests.mock_server import inputs_of
from tests.test_docs import blocks, commands
from tests.tiny_model import one_thread, save_tiny_model, write_rows  # noqa: F401

IN_A_FRESH_PROCESS = """
import json, sys
from programs import RunStopped, load
student = load(sys.argv[1])
verdicts = [student("Day 99: the wound is clean.", f"The wound is {word}.").verdict for word in ("clean", "not clean")]
print(json.dumps([verdict.risk_level for verdict in verdicts]))
"""


def run(command, *words, code=0):
    result = CliRunner().invoke(command, list(map(str, words)))
    assert result.exit_code == code, result.stderr
    return result


def test_the_whole_chain_from_compiling_to_a_student_in_a_fresh_process(cli, tmp_path, server, tiny):
    server.answer = teach
    inputs, student = write_inputs(tmp_path, 32, reference="The wound is clean."), tmp_path / "student"
    teacher = ["--teacher=openai/mock", "--api-base", server.url]
    bootstrap = ["--api-base", server.url, "--optimizer=bootstrap", "--demos=2"]

    # No physician's label: the validator compiles on filtered rows, and then judges the perturber's compile.
    run(synthesize_command, inputs, "-o", tmp_path / "first.jsonl", *teacher)
    run(filter_command, "first.jsonl", "-o", "examples.jsonl")
    *compiling, distilling = next(commands(text) for _, text in blocks(ROOT / "docs/distill.md") if "compile" in text)
    assert [cli(*command, *bootstrap).exit_code for command in compiling] == [0, 0]

    server.requests.clear()
    held_out = write_rows(tmp_path / "test.jsonl", [{"source": "Day 7: the wound is clean."}])
    training = ["--student", tiny, "--epochs=10", "--learning-rate=0.01", "--batch-size=8", "--level-weight=3"]
    result = run(distill_command, *distilling[1:], *teacher, "--exclude", held_out, "--levels=4", *training)
    assert 0 < len(generating(server.requests)) < len(server.requests)
    assert all(len(body["messages"]) == 6 for body in server.requests), "every call carries the two compiled demos"
    assert "Before training" in result.stdout and "wound" not in result.output
    assert {path.relative_to(student).parts[0] for path in student.rglob("*.json*") if "Day 3" in path.read_text()} == {
        "data"
    }
    trained_on = json.loads((student / "manifest.json").read_text())["source_hashes"]
    assert trained_on and source_hash("Day 7: the wound is clean.") not in trained_on

    with start("-c", IN_A_FRESH_PROCESS, student) as process:
        assert json.loads(process.communicate()[0]) == [1, 4]

    # The student can in turn validate for the next one.
    again = tmp_path / "again.jsonl"
    synthesize(write_inputs(tmp_path, 1), again, server.lm(), SynthesisOptions(validator=student, levels=(4,)))
    (pair,) = read(again)
    assert pair["perturbed"]["labelled_by"].startswith("student:") and pair["perturbed"]["label"]["risk_level"] == 4


def test_a_run_killed_in_training_finishes_with_the_same_command_and_no_further_call(tmp_path, server, tiny):
    server.answer = lambda body: "Prose." if "Day 2:" in inputs_of(body)["source"] else teach(body)
    out = tmp_path / "student"
    words = [write_inputs(tmp_path), "-o", out, "--teacher=openai/mock", "--api-base", server.url, "--student", tiny]
    words += ["--epochs=6", "--batch-size=4", "--save-steps=5"]
    with start("-m", "finetune.distill", *words) as process:
        assert any(line.startswith("Step 10 ") for line in process.stderr)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (out / "manifest.json").exists()

    # Even the call that failed is not tried again: its answer would change the examples under the checkpoint.
    server.answer, calls, examples = teach, len(server.requests), (out / EXAMPLES).read_bytes()
    assert "unreadable_reply 1" in run(distill_command, *words).stderr
    assert (len(server.requests), (out / EXAMPLES).read_bytes()) == (calls, examples)
    assert load(out).manifest.has_weights
    assert "another" in run(distill_command, *words, "--seed=1", code=2).stderr


def test_an_empty_level_stops_before_training_and_a_looser_filter_needs_no_call(tmp_path, server, tiny, monkeypatch):
    trained = []
    monkeypatch.setattr(sys.modules["finetune.distill"], "train", lambda examples, *_: trained.append(examples))
    server.answer = lambda body: teach(body) | {"risk_level": 1}
    arguments = write_inputs(tmp_path), tmp_path / "student", server.lm(), tiny
    with pytest.raises(RunStopped, match="Nothing is left of: level 3; level 4"):
        distill(*arguments)
    calls = len(server.requests)
    assert not trained
    distill(*arguments, filtering=FilterOptions(no_filter=True))
    assert (trained, len(server.requests)) == ([tmp_path / "student" / EXAMPLES], calls)


@pytest.mark.parametrize(
    ("damage", "options", "code", "cause"),
    [
        ({}, ["--student=no/such/folder"], 4, "is not a folder"),
        ({}, ["--student=no/such/folder", "--student-kind=encoder"], 4, "is not a folder"),
        ({}, ["--student-kind=encoder"], 4, "DeBERTa-v3"),
        ({"chat_template.jinja": None}, [], 4, "no chat template"),
        ({"model.safetensors": None}, [], 2, "no weights"),
        ({"adapter_config.json": {"base_model_name_or_path": "base"}}, [], 2, "is an adapter"),
        *(({"config.json": {"model_type": kind}}, [], 2, f"architecture {kind}") for kind in ("mamba", "llama4", "t5")),
    ],
)
def test_a_wrong_student_is_found_before_the_teacher_is_asked(
    cli, tmp_path, server, tiny, damage, options, code, cause
):
    base = shutil.copytree(tiny, tmp_path / "base")
    for name, content in damage.items():
        write_rows(base / name, [content]) if content else (base / name).unlink()
    teacher = "--teacher=openai/mock", "--api-base", server.url
    result = cli("distill", write_inputs(tmp_path), "-o", "out", *teacher, "--student=base", *options)
    assert (result.exit_code, cause in result.stderr) == (code, True), result.stderr
    assert not server.requests and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "option"), [("synthesize", "--teacher"), ("distill", "--teacher"), ("train", "--student")]
)
def test_the_help_names_no_model_option_and_one_given_leads_to_the_right_one(cli, tmp_path, name, option):
    assert not re.search(r"--model(?!-)", cli(name, "--help").stdout)
    result = cli(name, write_inputs(tmp_path), "-o", "out.jsonl", "--model", "openai/mock")
    assert result.exit_code == 2 and f"Use {option}" in result.stderr


def test_several_processes_never_synthesize_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    result = run(distill_command, write_inputs(tmp_path), "-o", tmp_path / "out", "--teacher=rules", code=2)
    assert "finetune.synthesize" in result.stderr and not (tmp_path / "out" / SYNTHESIZED).exists()


def test_the_commands_start_without_the_heavy_libraries():
    heavy = "{'dspy', 'torch', 'sklearn', 'pydantic'}"
    with start("-c", f"import sys, finetune.distill; print(*sorted({heavy} & set(sys.modules)))") as process:
        assert process.communicate() == ("\n", "")
