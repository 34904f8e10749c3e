import csv
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from chartproof.choice import Choice
from programs import Validator, artifact
from programs.models.options import Connection
from programs.screen.screen import BUILT_IN
from programs.validation.student import Student
from tests.conftest import ROOT
from tests.files import doses, read_jsonl, write_csv, write_jsonl
from tests.mock_server import answer_batch, failure, grade, inputs_of, judge_doses


def in_terminal(*arguments):
    """What a person sees, without the colours."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "200", "TERM": "xterm"}
    command = [sys.executable, "-m", "chartproof", *arguments]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown.decode())


@pytest.fixture
def validate(cli, server):
    server.answer = judge_doses
    return lambda rows, *options: cli("validate", write_csv("in.csv", rows), *server.options, *options)


def test_pipe_gets_jsonl_and_the_summary_never_says_safe(validate):
    result = validate([row | {"mrn": "007"} for row in doses(2)], "--keep", "mrn")
    verdicts = list(map(json.loads, result.stdout.splitlines()))
    assert [(v["row"], v["id"], v["risk_level"], v["mrn"]) for v in verdicts] == [
        (1, "c0", 1, "007"),
        (2, "c1", 4, "007"),
    ]
    assert "1 flagged, 1 not flagged" in result.stderr and "not calibrated" in result.stderr
    assert "safe" not in result.stderr


@pytest.mark.parametrize(
    ("reply", "fail_on", "code"),
    [
        (grade(4), None, 0),
        (grade(3), "3", 1),
        (grade(3), "4", 0),
        (grade(4), "4", 1),
        (grade(2, 0.6), "3", 0),
        (grade(2, 0.6), "review", 1),
        ("", "3", 3),
        (failure(401), None, 4),
    ],
)
def test_exit_code_is_the_highest_that_applies_over_resumed_rows_too(validate, server, reply, fail_on, code):
    server.answer = lambda body: reply
    options = ["-o", "out.csv", *(["--fail-on", fail_on] if fail_on else [])]
    assert [validate(doses(2), *options).exit_code for _ in range(2)] == [code, code]


def test_bad_row_is_one_unchecked_verdict(validate):
    rows = [row | {"task": task} for row, task in zip(doses(3), ["", "typo", "general"], strict=True)]
    rows[2]["output"] = "  "
    result = validate(rows, "-o", "out.jsonl", "--fail-on", "3")
    assert [(v["reason"] or {}).get("code") for v in read_jsonl("out.jsonl")] == [None, "unknown_task", "empty_text"]
    assert result.exit_code == 3


@pytest.mark.parametrize(
    "options",
    [
        ["--task", "typo"],
        ["--source-column", "absent"],
        ["-o", "in.csv"],
        ["-o", "out.xlsx"],
        ["--encoding", "typo"],
        ["--program", "absent"],
        ["--encoder", "other"],
    ],
)
def test_bad_usage_exits_2_before_any_call(validate, server, options):
    assert validate(doses(2), *options).exit_code == 2
    assert not server.requests and [path.name for path in Path().iterdir()] == ["in.csv"]


def test_fault_at_the_end_of_a_file_is_found_before_any_call(cli, server):
    Path("in.csv").write_text('source,output\na,b\n"c,d')
    result = cli("validate", "in.csv", *server.options)
    assert (result.exit_code, result.stdout, server.requests) == (2, "", [])


def test_crash_exits_4_and_quotes_nothing(validate, monkeypatch):
    def crash(self, case):
        raise KeyError(case.source)

    monkeypatch.setattr(Validator, "assess", crash)
    result = validate(doses(1))
    assert result.exit_code == 4 and "KeyError" in result.stderr and "5 mg" not in result.stderr


def test_terminal_marks_the_wrong_words_beside_their_evidence(server, tmp_path):
    server.answer = judge_doses
    rows = doses(2)
    rows[1]["output"] += " [bold]x[/bold] \x1b]0;title\x07"
    shown = in_terminal("validate", write_csv(tmp_path / "in.csv", rows), *server.options)
    assert re.search(r"give «50 mg»\. \[bold\]x\[/bold\].*give «5 mg».*detail misidentification", shown)
    assert "Row 2 (c1)  level 4" in shown and "c0" not in shown and "\x1b]" not in shown


def test_screen_runs_on_the_examples_with_no_key(cli):
    assert cli("validate", ROOT / "examples/cases.csv", "-o", "out.jsonl").exit_code == 0
    assert [verdict["needs_review"] for verdict in read_jsonl("out.jsonl")] == [True, False, True, False, True, True]
    pair = cli("validate", ROOT / "examples/source.txt", ROOT / "examples/output.txt", "--fail-on", "review")
    assert pair.exit_code == 1 and json.loads(pair.stdout)["errors"]


def test_medval_format_has_the_authors_columns(validate, cli):
    validate(doses(2), "-o", "out.csv", "--format", "medval")
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        clean, wrong = csv.DictReader(file)
    assert (clean["lm_error_assessment"], clean["lm_risk_grade"], clean["input"]) == ("None", "1", "Case 0: give 5 mg.")
    assert wrong["lm_error_assessment"].startswith('Error 1: "50 mg"')
    before = Path("out.csv").read_bytes()
    assert validate(doses(2), "-o", "out.csv", "--format", "medval").exit_code == 0
    assert Path("out.csv").read_bytes() == before


def test_repeated_model_or_program_makes_an_ensemble(validate, server):
    result = validate(doses(1), "--model", "openai/second")
    assert json.loads(result.stdout)["decided_by"] == "ensemble(validator:openai/mock, validator:openai/second)"
    for name in "ab":
        program = Validator()
        program.validate.predict.signature = program.validate.predict.signature.with_instructions(f"Prompt {name}.")
        artifact.save(program, name, artifact.Manifest(program="validator", model="openai/old"))
    server.requests.clear()
    assert validate(doses(1), "--program", "a", "--program", "b").exit_code == 0
    assert [request["messages"][0]["content"][:9] for request in server.requests] == ["Prompt a.", "Prompt b."]


BATCH = "validate", "in.jsonl", "--model", "batch/big", "--batch-dir", "batch", "-o", "out.jsonl"


def test_batch_waits_and_then_finishes_with_the_same_command(cli):
    write_jsonl("in.jsonl", doses(4))
    assert [cli(*BATCH).exit_code for _ in range(2)] == [4, 4]
    requests = read_jsonl("batch/requests-big-1.jsonl")
    assert [(r["method"], r["url"], r["body"]["model"]) for r in requests] == [
        ("POST", "/v1/chat/completions", "big")
    ] * 4
    assert read_jsonl("out.jsonl") == []
    assert cli("evaluate", "out.jsonl", "--labels", "in.jsonl").exit_code == 2

    faults = {"Case 0:": failure(500), "Case 2:": failure(400, code="context_length_exceeded")}
    answer_batch(Path("batch"), lambda body: faults.get(inputs_of(body)["source"][:7]) or judge_doses(body))
    assert cli(*BATCH).exit_code == 4
    assert len(answer_batch(Path("batch"), judge_doses)) == 1  # It replaces the first results.
    assert cli(*BATCH).exit_code == 3
    assert [verdict["risk_level"] for verdict in read_jsonl("out.jsonl")] == [1, 4, None, 4]
    assert list(Path("batch").iterdir()) == [Path("batch/results.jsonl")]


def test_batch_result_that_is_cut_short_keeps_waiting(cli):
    write_jsonl("in.jsonl", doses(2))
    cli(*BATCH)
    answer_batch(Path("batch"), judge_doses)
    Path("batch/results.jsonl").write_text(Path("batch/results.jsonl").read_text()[:-30])
    assert cli(*BATCH).exit_code == 4
    assert len(read_jsonl("batch/requests-big-1.jsonl")) == 1


def test_batch_files_keep_to_the_vendors_size_and_one_model_each(cli, monkeypatch):
    monkeypatch.setattr("programs.models.batch._MOST_REQUESTS", 2)
    write_jsonl("in.jsonl", doses(3))
    cli(*BATCH, "--model", "batch/lab/small")
    sizes = {path.name: len(read_jsonl(path)) for path in Path("batch").iterdir()}
    assert sizes == {f"requests-{model}-{part}.jsonl": 3 - part for model in ("big", "lab_small") for part in (1, 2)}


def test_help_imports_nothing_heavy():
    code = "import sys, chartproof.cli; print(*{'dspy', 'torch', 'numpy', 'pydantic', 'litellm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_student_named_with_a_model_sends_its_own_prompt_there(validate, server):
    artifact.save(Student(), "student", artifact.Manifest(program="student", model="hf/base", has_weights=True))
    server.answer = lambda body: "4\n[]"
    verdict = json.loads(validate(doses(1), "--program", "student").stdout)
    assert (verdict["decided_by"], verdict["risk_level"], len(server.requests)) == ("student:openai/mock", 4, 1)


def test_interrupt_exits_4_and_keeps_the_calls_in_flight(server, tmp_path):
    server.answer = lambda body: time.sleep(0.05) or judge_doses(body)
    cases = write_jsonl(tmp_path / "in.jsonl", doses(60))
    command = [sys.executable, "-m", "chartproof", "validate", cases, "-o", tmp_path / "out.jsonl", *server.options]
    # A shell that runs the tests in the background has the signal ignored, which a child would inherit.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*command, "--concurrency", "2"], preexec_fn=heed) as process:
        while len(server.requests) < 6 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 4
    assert (subprocess.run(command).returncode, len(server.requests)) == (0, 60)


def test_two_files_of_cases_are_not_taken_for_a_source_and_its_output(cli):
    refused = cli("validate", write_jsonl("january.jsonl", doses(2)), write_jsonl("february.jsonl", doses(3)))
    assert refused.exit_code == 2 and "each on its own" in refused.stderr


def test_lone_text_file_is_told_how_one_case_is_given_and_a_table_in_one_is_read(cli, server):
    Path("note.txt").write_text("Patient: John Poe, HIV positive.")
    refused = cli("validate", "note.txt")
    assert refused.exit_code == 2 and "the source, then the output" in refused.stderr and "Poe" not in refused.stderr
    assert cli("validate", write_csv("table.txt", doses(1)), *server.options).exit_code == 0


def test_encoder_student_takes_the_screens_place_beside_a_model(cli, server):
    student = Path(shutil.copytree(BUILT_IN, "mine"))
    given = {"models": ("openai/mock",), "programs": (student,), "connection": Connection(server.url), "threshold": 0.2}
    cascade, repairer = Choice(**given, cascade=True).validator(), Choice(**given, repair=True).validator()
    assert cascade.screen.encoder.student == repairer.validator.encoder.student == student.resolve()
    assert (cascade.validator.name, cascade.validator.threshold) == ("validator:openai/mock", 0.2)
    assert (repairer.model.model, repairer.validator.threshold) == ("openai/mock", 0.2)
    refused = cli("validate", write_csv("in.csv", doses(1)), "--encoder", student)
    assert refused.exit_code == 2 and "--program mine" in refused.stderr


def test_summary_says_why_cases_are_unchecked_and_names_the_file(validate, server):
    server.answer = lambda body: failure(500)
    rows = doses(3)
    rows[2]["output"] = ""
    _, passing, lasting, wrote = validate(rows, "--retries", 0, "-o", "out.csv").stderr.splitlines()
    assert re.fullmatch(r"server_error, first in row 1: .*HTTP 500.* tries these again\.", passing)
    assert re.fullmatch(r"empty_text, first in row 3: The output is empty.* will not mend these\.", lasting)
    assert wrote == "Wrote out.csv. To review it: chartproof report out.csv --cases in.csv -o review.html"


def test_dead_server_is_named_without_its_password(cli, server):
    server.shutdown()
    server.server_close()
    options = "--model", "openai/mock", "--api-base", f"{server.url}/sesame", "--retries", 0, "-o", "out.csv"
    told = cli("validate", write_csv("in.csv", doses(1)), *options).stderr
    assert f"at 127.0.0.1:{server.server_port}." in told and "resumes out.csv" in told and "sesame" not in told


def test_second_job_leaves_the_requests_that_wait_in_its_folder(cli):
    write_jsonl("in.jsonl", doses(2))
    assert "batch/requests-big-1.jsonl" in cli(*BATCH).stderr
    waiting = Path("batch/requests-big-1.jsonl").read_bytes()
    second = "validate", write_jsonl("other.jsonl", doses(5)[2:]), *BATCH[2:-2]
    refused = cli(*second)
    assert refused.exit_code == 4 and "another job" in refused.stderr
    assert Path("batch/requests-big-1.jsonl").read_bytes() == waiting
    answer_batch(Path("batch"), judge_doses)
    assert "3 waiting" in cli(*second).stderr
    assert cli(*BATCH).exit_code == 0 and len(read_jsonl("batch/requests-big-1.jsonl")) == 3


def test_list_of_commands_cuts_no_description(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]
