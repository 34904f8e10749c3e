"""The arithmetic of the cascade's and the repair's benchmarks. A mock says nothing about quality."""

from pathlib import Path

from benchmarks import cascade_replay, repair_quality
from data import read_cases, run, run_to_file
from programs import Cascade, Validator
from tests.chartproof.test_repair import mend_doses
from tests.files import doses, read_jsonl, write_jsonl
from tests.mock_server import grade, inputs_of, judge_doses
from tests.programs.test_repairer import asks_for_edits, edits


def test_replay_gives_what_the_cascade_does(server, tmp_path):
    opinions = [grade(1, 0.01), grade(1, 0.01), grade(2, 0.5), grade(4, 0.99)]
    server.answer = lambda body: (
        opinions[int(inputs_of(body)["source"][5])] if body["model"] == "first" else judge_doses(body)
    )
    labels = write_jsonl(tmp_path / "in.jsonl", doses(4))
    stages = {tmp_path / f"{name}.jsonl": Validator(server.lm(f"openai/{name}")) for name in ("first", "second")}
    for out, validator in stages.items():
        run_to_file(validator, read_cases(labels), out)
    scores = cascade_replay.Replay(*stages, labels).cascade(0.1, 0.9)
    live = list(run(Cascade(*stages.values(), 0.1, 0.9), read_cases(labels)))
    assert scores["LM calls"]["value"] == sum("second" in verdict.decided_by for verdict in live) / 4 == 0.25
    assert scores["lost"]["value"] == sum(not verdict.needs_review for verdict in live[1::2]) / 2 == 0.5


def test_output_without_a_repair_counts_against_the_share_repaired(cli, server, capsys):
    server.answer = lambda body: (
        edits() if asks_for_edits(body) and "1:" in inputs_of(body)["source"] else mend_doses(body)
    )
    unsafe, repairs, *judged = (Path(f"{name}.jsonl") for name in ("unsafe", "repairs", "a", "b"))
    repair_quality.cases(write_jsonl("in.jsonl", doses(8)), unsafe)
    cli("validate", unsafe, *server.options, "--repair", "-o", repairs)
    repair_quality.blind(unsafe, repairs, Path("blind"))
    for half in judged:
        sources = [row["source"] for row in read_jsonl("blind" / half)]
        assert len(set(sources)) == len(sources)
        cli("validate", "blind" / half, *server.options, "-o", half)
    repair_quality.score(unsafe, repairs, *judged)
    shown = capsys.readouterr().out
    assert "| Repaired to level 1 or 2 | 0.750" in shown and "at level 1 or 2 as given | 0.000" in shown
