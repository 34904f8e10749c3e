from pathlib import Path

import pytest

from data.stored import StoredRun
from programs import Repairer, Validator, make_lm
from tests.chartproof.test_validate import BATCH, in_terminal
from tests.files import doses, read_jsonl, write_csv, write_jsonl
from tests.mock_server import answer_batch, failure, judge_doses
from tests.programs.test_repairer import asks_for_edits, edits

COLUMNS = "row,case_hash,id,status,decided_by,reason,task,risk_level,p_unsafe,needs_review,errors,reasoning"


def mend_doses(body):
    return edits(("50 mg", "5 mg")) if asks_for_edits(body) else judge_doses(body)


def stored(name):
    return StoredRun(name).results()


def test_run_without_repair_has_no_column_for_it(cli, server):
    for name in ("out.csv", "out.jsonl"):
        cli("validate", write_csv("in.csv", doses(1)), *server.options, "-o", name)
    assert Path("out.csv").read_text("utf-8-sig").splitlines()[0] == ",".join(read_jsonl("out.jsonl")[0]) == COLUMNS


@pytest.mark.parametrize("first_task", ["general", "typo"])
def test_repairs_read_back_alike_from_every_format_and_after_a_resume(cli, server, first_task):
    server.answer = mend_doses
    rows = [row | {"task": task, "mrn": "7"} for row, task in zip(doses(3), [first_task, "", ""], strict=True)]
    command = "validate", write_csv("in.csv", rows), *server.options, "--repair", "--keep", "mrn"
    for _ in range(2):
        summaries = [cli(*command, "-o", name).stderr for name in ("out.csv", "out.jsonl")]
        assert stored("out.csv") == stored("out.jsonl")
        assert [v.repair and v.repair.output for v in stored("out.csv")] == [None, "Case 1: give 5 mg.", None]
        assert "A repair is proposed for 1 of 1 flagged." in summaries[0]
    cli(*command, "-o", "medval.csv", "--format", "medval")
    assert stored("medval.csv")[1].repair == stored("out.jsonl")[1].repair
    assert "give" not in Path("out.csv.manifest.json").read_text()


def test_batch_repairs_in_three_rounds(cli):
    write_jsonl("in.jsonl", doses(4))
    rounds = []
    while (code := cli(*BATCH, "--repair", "--fail-on", "4").exit_code) == 4 and len(rounds) < 5:
        rounds.append(len(answer_batch(Path("batch"), mend_doses)))
    assert (rounds, code) == ([4, 2, 2], 1)
    assert [v["repair_status"] for v in read_jsonl("out.jsonl")] == ["not_flagged", "offered"] * 2


def test_repair_that_failed_for_a_passing_cause_is_tried_again(cli, server):
    command = "validate", write_csv("in.csv", doses(2)), *server.options, "--repair", "--retries", 0, "-o", "out.csv"
    server.answer = lambda body: failure(500) if asks_for_edits(body) else judge_doses(body)
    assert "0 of 1 flagged (1 server_error)" in cli(*command).stderr
    server.answer = mend_doses
    assert "1 of 1 flagged." in cli(*command).stderr


def test_terminal_shows_the_diff_with_both_levels(server, tmp_path):
    server.answer = mend_doses
    row = {"source": "Give 5 mg.", "output": f"{'Rest. ' * 50}Give 50 mg. \x1b]0;title\x07"}
    shown = in_terminal("validate", write_csv(tmp_path / "in.csv", [row]), *server.options, "--repair")
    assert "from level 4 to level 1" in shown and "Give [-50-] {+5+} mg." in shown
    assert "Rest. … Rest." in shown and "\x1b]" not in shown


@pytest.mark.parametrize("more", [[], ["--model", "hf/absent", "--no-explain"]])
def test_repair_needs_a_model_that_lists_errors(cli, more):
    result = cli("validate", write_csv("in.csv", doses(1)), "--repair", *more)
    assert result.exit_code == 2 and "--repair" in result.stderr


def test_edits_that_a_real_server_cuts_off_are_no_repair(llama, server):
    server.answer = judge_doses
    repairer = Repairer(Validator(server.lm()), make_lm("openai/smol", api_base=llama, max_tokens=3))
    verdict = repairer(source="Give 5 mg.", output="Give 50 mg.").verdict
    assert (verdict.risk_level, verdict.repair, verdict.repair_status) == (4, None, "cut_off")
