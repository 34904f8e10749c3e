import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chartproof.test_validate import in_terminal
from tests.files import read_jsonl, write_csv, write_jsonl
from tests.mock_server import answer_batch, inputs_of
from tests.notes import RIGHT, WRONG, proofread, questions, story

MEDEC = [
    {
        "Text ID": "ms-0",
        "Sentences": f"0 His pulse is\n1 88/min.\n2 {WRONG}",
        "Error Flag": 1,
        "Error Sentence ID": 2,
        "Corrected Sentence": RIGHT,
    },
    {
        "Text ID": "ms-1",
        "Sentences": f"0 His knee hurts. 1 {RIGHT}",
        "Error Flag": 0,
        "Error Sentence ID": -1,
        "Corrected Sentence": "NA",
    },
    {
        "Text ID": "ms-2",
        "Sentences": "0 Refuse this note.",
        "Error Flag": 0,
        "Error Sentence ID": -1,
        "Corrected Sentence": "NA",
    },
]


@pytest.fixture
def model(server):
    server.answer = lambda body: "" if "Refuse" in str(inputs_of(body)) else proofread(body)
    return server.options


def test_without_a_model_it_says_that_it_needs_one(cli):
    result = cli("correct", write_csv("in.csv", MEDEC))
    assert result.exit_code == 2 and "--model" in result.stderr


@pytest.mark.parametrize("out", [["out.jsonl"], ["out.csv"], ["out.txt", "--format", "mediqa"]])
def test_every_format_scores_the_same(cli, model, out):
    assert cli("correct", write_csv("in.csv", MEDEC), *model, "-o", *out).exit_code == 3
    scores = json.loads(cli("evaluate", out[0], "--labels", "in.csv", "--json").stdout)
    assert (scores["unchecked"], scores["rouge_1"]["value"]) == (1, 1)
    assert scores["flag_accuracy"]["value"] == scores["sentence_accuracy"]["value"] == pytest.approx(2 / 3)


def test_submission_leaves_an_unchecked_note_out_until_it_is_checked(cli, model, server):
    command = "correct", write_csv("in.csv", MEDEC), *model, "--format", "mediqa", "-o", "run.txt"
    lines = [f'ms-0 1 2 "{RIGHT}"', "ms-1 0 -1 NA"]
    assert cli(*command).exit_code == 3
    assert Path("run.txt").read_text().splitlines() == lines
    server.answer, server.requests = proofread, []
    assert cli(*command, "--fail-on", "review").exit_code == 1
    assert (Path("run.txt").read_text().splitlines(), len(server.requests)) == ([*lines, "ms-2 0 -1 NA"], 1)


def test_pipe_gets_utf_8_in_any_locale(server, tmp_path):
    server.answer = lambda body: proofread(body) | {"corrected": "Give a β-blocker."}
    command = [
        sys.executable,
        "-m",
        "chartproof",
        "correct",
        write_csv(tmp_path / "in.csv", MEDEC[:1]),
        "--format",
        "mediqa",
    ]
    piped = subprocess.check_output([*command, *server.options], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert piped.decode() == 'ms-0 1 2 "Give a β-blocker."\n'


def test_submission_needs_unique_ids(cli, model):
    assert cli("correct", write_csv("in.csv", MEDEC * 2), *model, "--format", "mediqa").exit_code == 2


def test_terminal_shows_a_word_diff(model, tmp_path):
    (tmp_path / "note.txt").write_text(f"His knee is hot. {WRONG}")
    assert "The diagnosis is [-gout.-] {+septic arthritis.+}" in in_terminal("correct", tmp_path / "note.txt", *model)


def test_result_says_which_pipeline_answered(cli, model):
    notes = write_jsonl("in.jsonl", [{"note": f"{story(number)} {WRONG}"} for number in (0, 99)])
    cli("correct", notes, *model, "--bank", write_jsonl("bank.jsonl", questions(3)), "-o", "out.jsonl")
    assert [found["decided_by"].split(":")[0] for found in read_jsonl("out.jsonl")] == ["bank-corrector", "corrector"]


def test_three_stages_take_three_batches(cli):
    command = (
        "correct",
        write_csv("in.csv", MEDEC[:2]),
        "--model",
        "batch/big",
        "--batch-dir",
        "batch",
        "-o",
        "out.jsonl",
    )
    sizes = []
    while cli(*command).exit_code == 4 and len(sizes) < 9:
        sizes.append(len(answer_batch(Path("batch"), proofread)))
    assert sizes == [2, 1, 1]
    assert [found["corrected_sentence"] for found in read_jsonl("out.jsonl")] == [RIGHT, None]


def test_proposal_that_changes_nothing_stays_flagged_and_is_called_no_fix(cli, server):
    server.answer = lambda body: proofread(body) | {"corrected": WRONG}
    result = cli("correct", write_csv("in.csv", MEDEC[:2]), *server.options, "--fail-on", "review")
    assert result.exit_code == 1 and "Flagged with no fix, since the proposal is the same sentence: 1." in result.stderr
