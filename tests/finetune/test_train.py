import json
import logging
import shutil
import signal
import socket
import sys
from dataclasses import replace

import pytest
import torch
import transformers
from click.testing import CliRunner
from safetensors.torch import load_file

from finetune.train import command, train
from finetune.training import trainer
from finetune.training.examples import hold_out, read_examples
from finetune.training.packing import tokenize
from programs import UsageError, load, make_lm
from programs.correction.records import Note
from programs.models.local.decoder import Decoder
from programs.models.local.weights import load_chat
from programs.records import source_hash
from programs.validation.medval import validator_for
from tests.files import write_csv
from tests.finetune.conftest import OPTIONS, SETTINGS
from tests.finetune.teacher import start
from tests.tiny_model import graded_outputs, one_thread, save_tiny_model, write_rows  # noqa: F401

BRIEF = replace(OPTIONS, epochs=1)
FAULTY = {"source": "Day 99: the wound is clean.", "output": "The wound is not clean."}
ROW = next(graded_outputs())


def arguments(examples, out, tiny):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
    return [str(examples), "-o", str(out), "--student", tiny, *options]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_student_learns_and_writes_its_level_and_errors(student):
    program = load(student)
    scores = program.manifest.scores
    assert scores["after"]["auc"]["value"] == scores["after"]["readable"]["value"] == 1
    assert scores["before"]["auc"]["value"] < 0.75 < scores["after"]["readable"]["low"] < 0.8
    verdict = program(**FAULTY).verdict
    assert (verdict.risk_level, verdict.errors[0].output_span) == (4, (13, 16))
    assert not program(**FAULTY | {"output": "The wound is clean."}).verdict.needs_review
    assert "| AUC" in (student / "README.md").read_text()
    assert (student / "synthesized.jsonl").read_text() == "An earlier stage's file."


def test_no_explain_and_the_merged_model_give_the_same_probability(student):
    one_pass = load(student, explain=False)(**FAULTY).verdict.p_unsafe
    merged = validator_for(make_lm(f"hf/{student / 'merged'}"), explain=False)
    assert merged(**FAULTY).verdict.p_unsafe == pytest.approx(one_pass, abs=1e-5)
    # A whole reply lists fewer alternatives, so a very unlikely level can drop out.
    assert load(student)(**FAULTY).verdict.p_unsafe == pytest.approx(one_pass, abs=0.01)


def test_the_prompt_that_is_trained_on_is_the_one_served_here_and_by_a_server(student, examples, server, monkeypatch):
    program, (example, *_) = read_examples(examples)
    taught = tokenize(example, program, load_chat(str(student)), 1)
    prompt = taught.tokens[: -len(taught.weights)]
    served, run = [], Decoder.run
    monkeypatch.setattr(Decoder, "run", lambda self, jobs: (served.extend(job.prompt for job in jobs), run(self, jobs)))
    load(student)(ROW["source"], ROW["output"])
    assert served == [prompt]

    load(student, lm=server.lm())(ROW["source"], ROW["output"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(student / "merged")
    assert tokenizer.apply_chat_template(server.requests[0]["messages"], add_generation_prompt=True).input_ids == prompt


def test_the_manifest_names_the_training_sources_and_none_that_was_held_out(student, examples):
    training, held_out = hold_out(read_examples(examples)[1], OPTIONS.held_out, OPTIONS.train_seed)
    hashes = load(student).training_sources()
    assert hashes == {source_hash(each.origin) for each in training}
    assert len(held_out) == 12 and not hashes & {source_hash(each.origin) for each in held_out}


def test_the_same_command_on_a_finished_run_changes_nothing(student, examples, tiny):
    before = files(student)
    result = CliRunner().invoke(command, arguments(examples, student, tiny))
    assert (result.exit_code, "After training" in result.stdout, "Step" in result.stderr) == (0, True, False)
    assert {path.name for path, data in files(student).items() if before[path] != data} == set()


def test_another_run_is_refused_and_overwrites_nothing(student, examples, tiny):
    before = files(student)
    with pytest.raises(UsageError, match="differs in --epochs"):
        train(examples, student, tiny, BRIEF)
    assert files(student) == before


@pytest.mark.parametrize("name", ["README.md", "manifest.json", "config.json", "training.json", "tokenizer.json"])
def test_a_folder_with_someone_elses_files_is_refused(tmp_path, examples, tiny, name):
    (tmp_path / name).write_text("Mine.")
    with pytest.raises(UsageError, match=name):
        train(examples, tmp_path, tiny, BRIEF)
    assert files(tmp_path) == {tmp_path / name: b"Mine."}


def test_a_killed_run_resumes_from_its_checkpoint_to_the_same_weights(student, tmp_path, examples, tiny, monkeypatch):
    words = [*arguments(examples, tmp_path, tiny), "--save-steps=5"]
    with start("-m", "finetune.train", *words) as process:
        assert any(line.startswith("Step 20 ") for line in process.stderr)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "manifest.json").exists()
    (tmp_path / "checkpoints" / "checkpoint-59").mkdir(exist_ok=True)  # As a kill in the middle of a save leaves it.

    saved, save = [], trainer.PackedTrainer.save_model
    monkeypatch.setattr(
        trainer.PackedTrainer, "save_model", lambda self, to, **rest: (saved.append(to), save(self, to, **rest))
    )
    result = CliRunner().invoke(command, [*words, "--save-steps=50"])
    assert (result.exit_code, "Step 10 " in result.stderr, "Step 60 " in result.stderr) == (0, False, True)
    assert [folder.rpartition("-")[2] for folder in saved] == ["50", "60"]
    torch.testing.assert_close(*(load_file(out / "adapter_model.safetensors") for out in (tmp_path, student)))
    assert not (tmp_path / "checkpoints").exists()


def test_a_run_stopped_while_scoring_repeats_no_training_and_no_finished_call(tmp_path, examples, student, monkeypatch):
    models, run = [], Decoder.run

    def dies_on_the_trained_model(self, jobs):
        models.extend("trained" if job.limit > 1 else "untrained" for job in jobs)
        if "trained" in models and "resumed" not in models:
            raise MemoryError
        run(self, jobs)

    monkeypatch.setattr(Decoder, "run", dies_on_the_trained_model)
    words = [*arguments(examples, tmp_path, str(student / "merged")), "--epochs=0.2", "--learning-rate=1e-4"]
    assert CliRunner().invoke(command, words).exit_code == 4
    assert models.count("untrained") == 12
    models[:] = ["resumed"]
    result = CliRunner().invoke(command, words)
    assert (result.exit_code, "Step" in result.stderr, set(models)) == (0, False, {"resumed", "trained"})
    assert not (tmp_path / "training.journal").exists()


def test_two_processes_train_one_student(tmp_path, examples, tiny):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # --multi_gpu is the launcher's name for its torchrun mode; with no GPU in sight the processes meet over Gloo.
    launch = ["accelerate.commands.launch", "--multi_gpu", "--num_processes=2", f"--main_process_port={port}"]
    with start("-m", *launch, "-m", "finetune.train", *arguments(examples, tmp_path, tiny)) as process:
        out, errors = process.communicate()
    assert (process.returncode, out.count("After training")) == (0, 1), errors
    assert json.loads((tmp_path / "training.json").read_text())["trained"]["processes"] == 2
    assert load(tmp_path)(**FAULTY).verdict.risk_level == 4


def test_reasoning_first_is_taught_and_loaded_in_that_order(tmp_path, examples, tiny):
    train(examples, tmp_path, tiny, replace(OPTIONS, reasoning_first=True))
    verdict = load(tmp_path)(**FAULTY).verdict
    assert (verdict.reasoning, verdict.risk_level) == ("Compared.", 4)


def corrector_calls():
    def call(note, predictor, outputs, **inputs):
        row = {"program": "corrector", "note": note.text, "predictor": f"{predictor}.predict"}
        return row | {"inputs": {"note": note.numbered, **inputs}, "outputs": {"reasoning": "Compared.", **outputs}}

    for day in range(4):
        note = Note.of(f"Day {day}. The wound is not clean.")
        yield call(note, "detect", {"has_error": True})
        yield call(note, "localize", {"sentence_id": 1})
        yield call(note, "correct", {"corrected": "The wound is clean."}, sentence=note.sentences[1])


CALL = next(corrector_calls())


def test_a_corrector_is_taught_its_three_stages_and_loads_as_a_corrector(tmp_path):
    model = str(save_tiny_model(tmp_path / "model", max_position_embeddings=900))
    examples = write_rows(tmp_path / "examples.jsonl", corrector_calls())
    scores = train(examples, tmp_path / "out", model, replace(OPTIONS, epochs=30, batch_size=3)).scores
    assert (scores["before"]["matching"]["value"], scores["after"]["matching"]["value"]) == (0, 1)
    correction = load(tmp_path / "out")("Day 9. The wound is not clean.").correction
    assert (correction.sentence_id, correction.corrected_sentence) == (1, "The wound is clean.")


def test_an_example_beyond_the_context_is_left_out_and_counted_not_cut(tmp_path, tiny, capsys):
    rows = [row | {"output": "1" * 300} if row["risk_level"] == 4 else row for row in graded_outputs(4)]
    train(write_rows(tmp_path / "examples.jsonl", rows), tmp_path, tiny, BRIEF)
    assert "on 3 examples; 3 exceed its context" in capsys.readouterr().err


def test_a_run_of_one_step_and_any_seed_changes_the_weights(tmp_path, tiny):
    train(write_rows(tmp_path / "examples.jsonl", graded_outputs(2)), tmp_path, tiny, replace(BRIEF, train_seed=-1))
    assert json.loads((tmp_path / "training.json").read_text())["trained"]["steps"] == 1
    assert all(each.any() for each in load_file(tmp_path / "adapter_model.safetensors").values())


def test_training_tries_no_connection_and_leaves_the_text_nowhere(tmp_path, tiny, monkeypatch, caplog, capfd):
    examples = write_rows(
        tmp_path / "in.jsonl", (row | {"source": row["source"] + " ZEBRA"} for row in graded_outputs(4))
    )
    (elsewhere := tmp_path / "elsewhere").mkdir()
    tried = []
    monkeypatch.delenv("CI", raising=False)  # TRL would be quiet on its own account.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr("huggingface_hub.utils._telemetry._start_telemetry_thread", lambda: tried.append("telemetry"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: tried.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: tried.append(address))
    monkeypatch.setattr("tempfile.tempdir", str(elsewhere))
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", elsewhere)
    monkeypatch.setattr(shutil, "rmtree", lambda *_, **__: None)  # Keeps the checkpoints for the search.
    caplog.set_level(logging.DEBUG)
    train(examples, elsewhere / "student", tiny, BRIEF)
    assert not tried
    assert any(path.name == "optimizer.pt" for path in files(elsewhere))
    assert not [path for path, data in files(elsewhere).items() if b"ZEBRA" in data]
    assert "ZEBRA" not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("broken", ["loss", "gradient"])
def test_a_run_that_diverges_leaves_no_student_and_can_start_over(tmp_path, student, monkeypatch, broken):
    compute = trainer.PackedTrainer.compute_loss

    def diverging_in_the_last_step(self, *call, **_):
        loss = compute(self, *call)
        if self.state.global_step + 1 < self.state.max_steps:
            return loss
        return loss * torch.nan if broken == "loss" else loss + (loss - loss.detach()).sqrt()

    examples, out = write_rows(tmp_path / "in.jsonl", graded_outputs(4)), tmp_path / "out"
    words = [*arguments(examples, out, str(student / "merged")), "--epochs=2", "--save-steps=1"]
    with monkeypatch.context() as patch:
        patch.setattr(trainer.PackedTrainer, "compute_loss", diverging_in_the_last_step)
        for _ in range(2):  # The second run resumes.
            result = CliRunner().invoke(command, words)
            assert (result.exit_code, "diverged" in result.stderr) == (4, True)
            assert {path.name for path in out.iterdir()} == {"checkpoints", "training.json"}
    shutil.rmtree(out / "checkpoints")
    assert CliRunner().invoke(command, [*words, "--learning-rate=1e-4"]).exit_code == 0


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([], [], "has no examples"),
        ([ROW, ROW], [], "too few to split"),
        ([ROW, ROW | {"risk_level": True}], [], "line 2: no valid risk_level"),
        ([ROW | {"task": "ZEBRA"}], [], "line 1: no valid task"),
        ([ROW | {"output": " "}], [], "has no examples"),
        ([CALL | {"predictor": "ZEBRA"}], [], "line 1: no such predictor"),
        ([CALL | {"inputs": {}}], [], "line 1: no note among the inputs"),
        ([CALL | {"outputs": {"reasoning": "ZEBRA"}}], [], "line 1: the outputs are not"),
        ([CALL, ROW], [], "line 2: no valid"),
        (["ZEBRA"], [], "line 1: no valid example"),
        ([ROW | {"reasoning": None}], ["--reasoning-first"], "--reasoning-first needs"),
        (list(graded_outputs(2)), ["--held-out=1"], "--held-out"),
        (list(graded_outputs(2)), ["--epochs=0"], "--epochs"),
    ],
)
def test_bad_input_is_refused_with_its_place_and_cause(tmp_path, tiny, rows, options, cause):
    words = arguments(write_rows(tmp_path / "in.jsonl", rows), tmp_path / "out", tiny)
    result = CliRunner().invoke(command, [*words, *options])
    assert (result.exit_code, cause in result.stderr, "ZEBRA" in result.output) == (2, True, False), result.output
    assert not (tmp_path / "out").exists()


def test_a_graded_case_with_an_empty_output_is_left_out_and_named(tmp_path, capsys):
    _, read = read_examples(write_rows(tmp_path / "queue-labels.jsonl", [ROW | {"output": ""}, ROW]))
    assert [each.case.output for each in read] == [ROW["output"]]
    assert "line 1 is left out: The output is empty" in capsys.readouterr().err


def test_a_table_is_refused_with_the_command_that_takes_one(tmp_path):
    with pytest.raises(UsageError, match=r"reads JSONL.*distill"):
        train(write_csv(tmp_path / "month.csv", [ROW]), tmp_path / "out")


def test_without_the_extra_the_message_names_it(tmp_path, examples, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    with pytest.raises(UsageError, match=r"\[train\]"):
        train(examples, tmp_path)
