import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from finetune.training.examples import by_origin, read_examples
from finetune.training.options import TrainOptions
from finetune.training.packing import Tokenized, as_tensors, pack, size, tokenize, tree_mask
from finetune.training.trainer import PackedTrainer
from programs.models.local.weights import load_chat, load_model
from tests.programs.test_local import ARCHITECTURES
from tests.tiny_model import graded_outputs, one_thread, save_tiny_model, write_rows  # noqa: F401

tokens = st.lists(st.integers(0, 2), min_size=1, max_size=6)
examples = st.builds(lambda prompt, reply: Tokenized(prompt + reply, [1.0] * len(reply)), tokens, tokens)


@given(st.lists(examples, min_size=1, max_size=5))
def test_each_reply_token_is_predicted_from_exactly_its_own_beginning(row):
    packed = as_tensors(row)
    mask = tree_mask(packed["ends"], torch.float32)
    sees = torch.ones(size(row), size(row)).tril().bool() if mask is None else mask[0, 0] == 0
    taught = []
    for place, target in zip(packed["places"], packed["targets"].tolist(), strict=True):
        assert packed["positions"][sees[place]].tolist() == list(range(sees[place].sum()))
        taught.append([*packed["tokens"][sees[place]].tolist(), target])
    wanted = [each.tokens[: len(each.tokens) - back] for each in row for back in range(len(each.weights))]
    assert sorted(taught) == sorted(wanted)


@given(st.lists(st.lists(examples, min_size=1, max_size=4), max_size=6), st.integers(1, 30), st.integers(1, 5))
def test_packing_keeps_every_example_whole_and_every_row_within_its_limits(groups, most_tokens, most_examples):
    rows = pack(groups, most_tokens, most_examples)
    assert [each for row in rows for each in row] == [each for group in groups for each in group]
    for row in rows:
        assert len(row) <= most_examples
        assert size(row) <= max(most_tokens, 1.5 * max(len(each.tokens) for each in row))


def test_twins_of_a_long_source_read_it_once():
    twins = [Tokenized([7] * 1000 + [ending] * 10, [1.0]) for ending in (1, 2)]
    assert list(map(size, pack([twins], 512, 16))) == [1000 + 9 + 9]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_packed_loss_is_that_of_the_separate_examples_replies(tmp_path, architecture):
    folder = str(ARCHITECTURES[architecture](tmp_path / "model"))
    program, read = read_examples(write_rows(tmp_path / "examples.jsonl", graded_outputs(3)))
    chat, plain = load_chat(folder), load_model(folder)
    groups = [[tokenize(each, program, chat, level_weight=1) for each in group] for group in by_origin(read)]
    trainer = PackedTrainer(load_model(folder), chat, groups, TrainOptions(), tmp_path / "checkpoints")

    packed = [trainer.compute_loss(trainer.model, as_tensors(row)).item() for row in trainer.rows]
    total = count = 0
    for each in (each for group in groups for each in group):
        reply = len(each.weights)
        labels = [-100] * (len(each.tokens) - reply) + each.tokens[-reply:]
        total += reply * plain(torch.tensor([each.tokens]), labels=torch.tensor([labels])).loss.item()
        count += reply
    assert sum(packed) / len(packed) == pytest.approx(total / count, rel=1e-5)


def test_a_model_that_also_sees_gets_no_adapter_that_text_cannot_reach(tmp_path):
    """Several processes would wait for its gradient."""
    chat, sizes = load_chat(str(save_tiny_model(tmp_path))), {"hidden_size": 16, "intermediate_size": 16}
    text = sizes | {"num_hidden_layers": 1, "vocab_size": len(chat.tokenizer)}
    vision = sizes | {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    )
    trainer = PackedTrainer(model, chat, [[Tokenized([3, 4, 5], [1.0])]], TrainOptions(), tmp_path / "checkpoints")
    trainer.compute_loss(trainer.model, as_tensors(trainer.rows[0])).backward()
    assert {each.grad is not None for each in trainer.model.parameters() if each.requires_grad} == {True}


@pytest.mark.parametrize("reasoning_first", [False, True])
def test_the_level_weight_falls_on_the_levels_token(tmp_path, reasoning_first):
    chat = load_chat(str(save_tiny_model(tmp_path)))
    program, (_, faulty) = read_examples(write_rows(tmp_path / "examples.jsonl", graded_outputs(1)), reasoning_first)
    example = tokenize(faulty, program, chat, level_weight=10)
    reply = zip(example.tokens[-len(example.weights) :], example.weights, strict=True)
    assert chat.text([token for token, weight in reply if weight == 10]) == "4"
