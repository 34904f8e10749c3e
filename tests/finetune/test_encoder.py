"""The encoder student, on a DeBERTa-v3 with random weights that is small enough to train in a test."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

from finetune.encoder import trainer
from finetune.encoder.lessons import UNKNOWN, lessons
from finetune.train import TrainOptions, train
from finetune.training.examples import read_examples
from programs import RunStopped, Screen, UsageError, load
from programs.models.hub import model_folder
from programs.screen.screen import DEFAULT_ENCODER
from programs.screen.student.layout import CATEGORIES, Judgement, Mark
from programs.screen.student.weights import WEIGHTS
from programs.screen.wording import Wording
from tests.conftest import ROOT
from tests.files import write_csv
from tests.test_docs import blocks, commands
from tests.tiny_model import graded_outputs, one_thread, write_rows  # noqa: F401

OPTIONS = TrainOptions(student_kind="encoder", epochs=8, learning_rate=4e-3, batch_size=8, save_steps=5, lora_rank=4)
LONG = "".join(f"On day {day} she walked in the corridor. " for day in range(2, 60))


def save_tiny_encoder(folder, seed=0):
    import torch
    import transformers

    real = model_folder(DEFAULT_ENCODER)
    sizes = {"hidden_size": 32, "pooler_hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.AutoConfig.from_pretrained(real, num_hidden_layers=3, **sizes)
    torch.manual_seed(seed)
    transformers.DebertaV2ForSequenceClassification(config).float().save_pretrained(folder)
    shutil.copyfile(real / "tokenizer.json", folder / "tokenizer.json")
    return str(folder)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def student(base, examples, tmp_path_factory):
    train(examples, folder := tmp_path_factory.mktemp("student"), base, OPTIONS)
    return folder


@pytest.fixture(scope="module")
def wording():
    return Wording(model_folder(DEFAULT_ENCODER))


def taught(tmp_path, wording, source, output, *errors):
    errors = [dict(zip(("category", "output_quote", "source_quote"), error, strict=True)) for error in errors]
    row = {"source": source, "output": output, "risk_level": 4, "errors": [e | {"explanation": ""} for e in errors]}
    return lessons(read_examples(write_rows(tmp_path / "one.jsonl", [row]))[1], wording, random.Random(0))


def words(lesson, mark, side, text):
    return [text[start:end] for start, end in lesson.tokens.spans[side & (lesson.marks[:, mark] == 1)]]


def test_a_student_learns_the_error_its_place_and_its_category(student):
    screen, source = load(student), "Day 99: the wound is clean."
    faithful, faulty = (screen(source=source, output=f"The wound is {s}.").verdict for s in ("clean", "not clean"))
    assert not faithful.risk_level.unsafe and faulty.risk_level.unsafe
    assert [(error.category, error.output_span) for error in faulty.errors] == [("other", (13, 16))]
    assert faulty.decided_by != Screen().name
    assert json.loads((student / "manifest.json").read_text())["scores"]["after"]["auc"]["value"] == 1


def test_a_students_folder_holds_no_text_of_its_examples(student):
    assert not any(b"wound" in path.read_bytes() for path in student.iterdir())


def test_an_interrupted_run_ends_with_the_weights_of_a_whole_one(student, base, examples, tmp_path, monkeypatch):
    calls, loss = [], trainer.loss

    def failing(*arguments):
        calls.append(1)
        if len(calls) == 13:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(trainer, "loss", failing)
    with pytest.raises(KeyboardInterrupt):
        train(examples, tmp_path, base, OPTIONS)
    train(examples, tmp_path, base, OPTIONS)
    assert (tmp_path / WEIGHTS).read_bytes() == (student / WEIGHTS).read_bytes()
    assert len(calls) == json.loads((tmp_path / "training.json").read_text())["trained"]["steps"] + 3


def test_a_run_that_diverges_stops_at_that_step_and_leaves_no_student(base, examples, tmp_path, monkeypatch):
    calls, loss = [], trainer.loss
    monkeypatch.setattr(trainer, "loss", lambda *arguments: calls.append(1) or loss(*arguments) * np.nan)
    with pytest.raises(RunStopped, match="diverged"):
        train(examples, tmp_path, base, OPTIONS)
    assert (len(calls), [path.name for path in tmp_path.iterdir()]) == (1, ["training.json"])


def test_weights_too_large_for_their_file_leave_no_student(base, examples, tmp_path):
    with pytest.raises(RunStopped, match="diverged"):
        train(examples, tmp_path, base, replace(OPTIONS, epochs=0.1, learning_rate=1e6))
    assert not (tmp_path / WEIGHTS).exists()


def test_distill_goes_on_from_an_earlier_student_and_validate_runs_the_result(cli, student, tmp_path):
    rows = [{"source": f"Give aspirin {dose} mg daily for left leg pain."} for dose in range(10, 22)]
    write_rows(tmp_path / "notes.jsonl", rows)
    write_csv("cases.csv", [{"source": "Day 99: the wound is clean.", "output": "The wound is clean."}])
    distill, validate = next(commands(text) for _, text in blocks(ROOT / "docs/training.md") if "my-screen" in text)
    made = cli(*distill, "--teacher=rules", "--levels=4", "--student", student, "--lora-rank=4")
    assert made.exit_code == 0 and "Before training" in made.stdout
    assert load("my-screen").training_sources() > load(student).training_sources()
    assert json.loads(cli(*validate).stdout)["status"] == "checked"
    assert "Leave --model out" in cli(*validate, "--model", "openai/x").stderr


def test_fetch_brings_an_encoder_students_base(cli, student, base):
    assert base in cli("fetch", "models", "--program", student, "--no-screen").stdout


def test_another_encoder_of_the_same_size_is_refused(student, tmp_path):
    with pytest.raises(RunStopped, match="on which this screen was trained"):
        Screen(save_tiny_encoder(tmp_path, seed=1), student=student)(source="No fever.", output="No cough.")


def test_options_of_a_chat_student_are_refused():
    with pytest.raises(UsageError, match="--merge"):
        TrainOptions(student_kind="encoder", merge=True)


def test_a_lesson_marks_the_wrong_words_their_evidence_and_what_is_left_out(tmp_path, wording):
    source, output = "Left effusion. Large pneumothorax.", "Right effusion."
    errors = ("detail_misidentification", "Right", "Left"), ("missing_claim", None, "Large")
    (lesson,) = taught(tmp_path, wording, source, output, *errors)
    assert words(lesson, Mark.WRONG, lesson.tokens.in_output, output) == ["Right"]
    assert words(lesson, Mark.WRONG, lesson.tokens.in_source, source) == ["Large"]
    assert words(lesson, Mark.EVIDENCE, lesson.tokens.in_source, source) == ["Left"]
    assert [CATEGORIES[at] for at in lesson.categories if at != UNKNOWN] == [errors[1][0], errors[0][0]]
    assert np.all(lesson.judgements == 1)


def test_only_the_window_with_the_error_of_a_long_case_is_taught_as_unsafe(tmp_path, wording):
    output = LONG.replace("walked", "strolled") + "The wound is closed."
    found = taught(tmp_path, wording, LONG + "The wound is open.", output, ("other", "closed", None))
    with_error, *others = (lesson.judgements[Judgement.LEVEL_3] for lesson in found)
    assert (with_error, set(others)) == (1, {0})
    assert all(lesson.judgements[Judgement.OMITTED] == UNKNOWN for lesson in found)
    assert taught(tmp_path, wording, LONG, output, ("other", "words that it lacks", None)) == []


def test_a_minor_error_is_not_taught_as_grave_for_standing_beside_a_grave_one(tmp_path, wording):
    source = f"She is cheerful. {LONG}The wound is open."
    minor, grave = ({"category": "other", "explanation": "", "output_quote": word} for word in ("calm", "closed"))
    rows = [
        {"source": source, "output": f"She is calm. {LONG}The wound is open.", "risk_level": 2, "errors": [minor]},
        {"source": source, "output": f"She is calm. {LONG}It is closed.", "risk_level": 4, "errors": [minor, grave]},
    ]
    examples = read_examples(write_rows(tmp_path / "examples.jsonl", rows))[1]
    faulty = [each.judgements for each in lessons(examples, wording, random.Random(0)) if each.judgements.any()]
    assert [judgements[Judgement.LEVEL_4] for judgements in faulty] == [0, 1]
