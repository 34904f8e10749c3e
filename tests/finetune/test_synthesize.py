import json
import signal
import threading
from collections import Counter

import pytest
from click.testing import CliRunner

from finetune.synthesize import command
from programs import Perturber, Validator, artifact
from tests.finetune.teacher import generating, read, start, teach, write_inputs
from tests.mock_server import completion, failure, grade, inputs_of
from tests.tiny_model import save_tiny_model, write_rows


@pytest.fixture
def out(tmp_path):
    return tmp_path / "synthesized.jsonl"


@pytest.fixture
def teacher(server):
    server.answer = teach
    return ["--teacher", "openai/mock", "--api-base", server.url]


def run(inputs, out, *options):
    return CliRunner().invoke(command, [str(inputs), "-o", str(out), *map(str, options)])


def test_each_input_gets_a_clean_and_a_perturbed_output_with_the_validators_labels(tmp_path, out, teacher):
    assert run(write_inputs(tmp_path), out, *teacher).exit_code == 0
    pairs = read(out)
    assert [pair["id"] for pair in pairs] == [f"{day:03}" for day in range(16)]
    assert {pair["intended_level"] for pair in pairs} == {1, 2, 3, 4}
    for pair in pairs:
        assert (pair["clean"]["label"]["risk_level"], pair["clean"]["made_by"]) == (1, "perturber:openai/mock")
        assert pair["perturbed"]["label"]["risk_level"] == pair["intended_level"]
    assert {path.name for path in tmp_path.iterdir()} == {"inputs.jsonl", out.name, f"{out.name}.manifest.json"}
    assert "wound" not in (tmp_path / f"{out.name}.manifest.json").read_text()


def test_the_validator_is_asked_just_what_it_is_asked_of_any_case(tmp_path, out, teacher, server):
    run(write_inputs(tmp_path, 1, reference="The wound is clean."), out, *teacher, "--levels=4")
    sent, server.requests = server.requests[1:], []
    for output in ("The wound is clean.", "The wound is not clean."):
        Validator(server.lm())(source="Day 0: the wound is clean.", output=output)
    assert sorted(map(json.dumps, sent)) == sorted(map(json.dumps, server.requests))


def test_a_reference_is_the_clean_output_and_an_output_column_is_not(tmp_path, out, teacher, server):
    run(write_inputs(tmp_path, 4, output="Wrong.", reference_output="Clean wound."), out, *teacher)
    assert {(pair["clean"]["output"], pair["clean"]["made_by"]) for pair in read(out)} == {
        ("Clean wound.", "reference")
    }
    assert len(generating(server.requests)) == 4 and "Wrong." not in json.dumps(server.requests)


def test_the_levels_follow_the_seed_and_stay_when_the_file_grows(tmp_path, teacher):
    def levels(name, count, seed):
        run(write_inputs(tmp_path, count), tmp_path / name, *teacher, "--seed", seed)
        return [pair["intended_level"] for pair in read(tmp_path / name)]

    assert levels("a.jsonl", 8, 0) == levels("b.jsonl", 12, 0)[:8] != levels("c.jsonl", 8, 1)


def test_a_failed_validation_gives_no_label_and_only_it_is_asked_again(tmp_path, out, teacher, server):
    server.answer = lambda body: "Prose." if inputs_of(body).get("output") == "The wound is red." else teach(body)
    words = write_inputs(tmp_path, 3), out, *teacher, "--levels=3"
    result = run(*words)
    assert result.exit_code == 3 and "unreadable_reply 3" in result.stderr
    assert {(pair["status"], pair["perturbed"]["label"]) for pair in read(out)} == {("unchecked", None)}

    server.answer, server.requests = teach, []
    assert run(*words).exit_code == 0
    assert [inputs_of(body).get("output") for body in server.requests] == ["The wound is red."] * 3
    assert run(*words).exit_code == 0 and len(server.requests) == 3


def test_broken_rows_are_unchecked_and_reach_no_model(tmp_path, out, teacher, server):
    inputs = write_rows(tmp_path / "in.jsonl", [{"id": "1", "source": " "}, {"source": "Fever.", "task": "sumary"}])
    assert run(inputs, out, *teacher).exit_code == 3
    assert [pair["reason"]["code"] for pair in read(out)] == ["empty_text", "unknown_task"] and not server.requests


def test_a_killed_run_finishes_with_the_same_command_and_repeats_only_the_call_in_flight(
    tmp_path, out, teacher, server
):
    reached, killed = threading.Event(), threading.Event()

    def hang_on_the_eleventh(body):
        if len(server.requests) == 11:
            reached.set()
            killed.wait(60)
        return teach(body)

    server.answer = hang_on_the_eleventh
    inputs, options = write_inputs(tmp_path, 6), [*teacher, "--levels=3,4", "--concurrency=1"]
    with start("-m", "finetune.synthesize", inputs, "-o", out, *options) as process:
        assert reached.wait(60)
        process.kill()
    killed.set()
    assert process.returncode == -signal.SIGKILL
    assert (tmp_path / f"{out.name}.journal").stat().st_mode & 0o077 == 0

    assert run(inputs, out, *options).exit_code == 0
    sent = Counter(map(json.dumps, server.requests))
    assert (len(sent), [body for body, times in sent.items() if times > 1]) == (24, [json.dumps(server.requests[10])])
    run(inputs, tmp_path / "whole.jsonl", *options)
    assert out.read_text() == (tmp_path / "whole.jsonl").read_text()
    assert not list(tmp_path.glob("*.journal*"))


def test_a_batch_teacher_writes_in_one_round_and_validates_in_the_next(tmp_path, out):
    folder, rounds = tmp_path / "batch", []
    words = write_inputs(tmp_path, 8), out, "--teacher=batch/big", "--batch-dir", folder, "--levels=4"
    while (result := run(*words)).exit_code == 4 and len(rounds) < 3:
        requests = [line for file in folder.glob("requests-*") for line in read(file)]
        rounds.append([line["body"] for line in requests])
        answers = (
            {"custom_id": line["custom_id"], "response": {"body": completion(json.dumps(teach(line["body"])))}}
            for line in requests
        )
        write_rows(folder / "results.jsonl", answers)
    assert result.exit_code == 0 and len(read(out)) == 8
    assert [(len(bodies), len(generating(bodies))) for bodies in rounds] == [(16, 16), (16, 0)]
    assert len({inputs_of(body)["output"] for body in rounds[1][::2]}) == 2, "the order must not tell the label"


def test_rules_need_no_model_and_mark_their_rows(tmp_path, out):
    assert (
        run(write_inputs(tmp_path, source="Give metformin 500 mg for diabetes."), out, "--teacher=rules").exit_code == 0
    )
    pairs = read(out)
    assert len({pair["perturbed"]["output"] for pair in pairs}) > 8
    for pair in pairs:
        label = pair["perturbed"]["label"]
        assert pair["rule_made"] and pair["perturbed"]["made_by"] == pair["clean"]["labelled_by"] == "rules"
        assert (label["risk_level"], len(label["errors"])) == (pair["intended_level"], len(pair["perturbed"]["edits"]))


def test_added_rules_stand_beside_the_teachers_pairs_and_cost_no_call(tmp_path, out, teacher, server):
    run(write_inputs(tmp_path, 1, source="Give 500 mg."), out, *teacher, "--add-rules", "--levels=4")
    assert [(pair["rule_made"], pair["perturbed"]["labelled_by"]) for pair in read(out)] == [
        (False, "validator:openai/mock"),
        (True, "rules"),
    ]
    assert len(server.requests) == 4


def test_another_model_can_validate_what_the_teacher_or_the_rules_wrote(tmp_path, out, teacher, server):
    inputs, judge = write_inputs(tmp_path, 1, source="Give 500 mg."), ["--validator-model=openai/judge", "--levels=4"]
    run(inputs, out, *teacher, *judge)
    assert [body["model"] for body in server.requests] == ["mock", "mock", "judge", "judge"]
    server.answer = lambda body: grade(2)
    run(inputs, tmp_path / "ruled.jsonl", *teacher, "--teacher=rules", *judge)
    assert read(tmp_path / "ruled.jsonl")[0]["perturbed"]["label"]["risk_level"] == 2


def test_a_local_teacher_that_writes_nonsense_yields_no_label(tmp_path, out):
    tiny = save_tiny_model(tmp_path / "tiny", max_position_embeddings=4096)
    assert run(write_inputs(tmp_path, 2), out, f"--teacher=hf/{tiny}", "--max-tokens=4").exit_code == 3
    assert {(pair["reason"]["code"], pair["perturbed"]) for pair in read(out)} == {("cut_off", None)}


def test_a_wrong_key_stops_the_run(tmp_path, out, teacher, server):
    server.answer = lambda body: failure(401)
    result = run(write_inputs(tmp_path), out, *teacher)
    assert result.exit_code == 4 and "API key" in result.stderr


@pytest.mark.parametrize("change", ["--seed=1", "--levels=4", "--teacher=openai/other", "--add-rules"])
def test_runs_are_never_mixed(tmp_path, out, teacher, change):
    inputs = write_inputs(tmp_path, 4)
    run(inputs, out, *teacher)
    before = out.read_bytes()
    assert run(inputs, out, *teacher, change).exit_code == 2 and out.read_bytes() == before


def test_a_file_that_is_not_its_own_is_left_alone(tmp_path, out):
    inputs = write_inputs(tmp_path)
    out.write_text("Mine.")
    before = inputs.read_bytes()
    assert [run(inputs, path, "--teacher=rules").exit_code for path in (out, inputs, tmp_path / "a.csv")] == [2, 2, 2]
    assert (out.read_text(), inputs.read_bytes()) == ("Mine.", before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--teacher=rules", "--teach=corrector"], "Rules cannot teach"),
        (["--teacher=rules", "--perturber={saved}"], "needs a model"),
        (["--validator={saved}"], "holds a perturber"),
        (["--corrector={saved}"], "does not go with"),
        (["--levels=0,5"], "from 1 to 4"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_call(tmp_path, out, teacher, server, options, message):
    artifact.save(Perturber(), tmp_path / "saved", artifact.Manifest(program="perturber", model="openai/mock"))
    result = run(write_inputs(tmp_path), out, *teacher, *(word.format(saved=tmp_path / "saved") for word in options))
    assert result.exit_code == 2 and message in result.stderr and not server.requests
