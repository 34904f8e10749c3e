import functools
from dataclasses import replace

import pytest

from finetune import TrainOptions, train
from tests.tiny_model import graded_outputs, save_tiny_model, write_rows

SETTINGS = {"epochs": 12, "learning_rate": 0.01, "batch_size": 8, "held_out": 0.25, "level_weight": 3}
OPTIONS = TrainOptions(**SETTINGS)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("examples") / "examples.jsonl", graded_outputs())


@pytest.fixture(scope="module")
def student(one_thread, tmp_path_factory, examples, tiny):
    """Trained once for all modules, but under a module's `one_thread`."""
    return _student(tmp_path_factory.getbasetemp() / "chat-student", examples, tiny)


@functools.cache
def _student(out, examples, tiny):
    out.mkdir()
    (out / "synthesized.jsonl").write_text("An earlier stage's file.")
    train(examples, out, tiny, replace(OPTIONS, merge=True))
    return out
