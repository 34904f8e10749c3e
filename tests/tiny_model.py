"""A chat model small enough to train in a test: Qwen3's architecture, random weights, a tokenizer of its own."""

import json

import pytest

TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is defined and not enable_thinking %}<think>\n\n</think>\n\n{% endif %}{% endif %}"
)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """The tests compare exact fp32 results, so they hide any GPU. More threads would only slow a model of this size."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        patch.setattr(torch.cuda, "device_count", lambda: 0)
        yield
    torch.set_num_threads(before)


def graded_outputs(sources=24):
    """Twins in which the word "not" alone marks the faulty one, so that a few steps can teach it."""
    error = {"category": "other", "explanation": "Negated.", "output_quote": "not", "source_quote": None}
    for day in range(sources):
        case = {"source": f"Day {day}: the wound is clean.", "task": "general", "reasoning": "Compared."}
        yield case | {"output": "The wound is clean.", "risk_level": 1, "errors": []}
        yield case | {"output": "The wound is not clean.", "risk_level": 4, "errors": [error]}


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def save_tiny_model(folder, **settings):
    import tokenizers
    import torch
    import transformers

    from programs.taxonomy import Task
    from programs.validation.student import Grade

    words = tokenizers.Tokenizer(tokenizers.models.BPE())
    bytewise = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    words.pre_tokenizer = tokenizers.pre_tokenizers.Sequence([tokenizers.pre_tokenizers.Digits(True), bytewise])
    words.decoder = tokenizers.decoders.ByteLevel()
    words.train_from_iterator(
        [*map(json.dumps, graded_outputs(1)), Grade.instructions, Task.GENERAL.instruction, "think assistant system"],
        tokenizers.trainers.BpeTrainer(
            special_tokens=["<|im_start|>", "<|im_end|>"], initial_alphabet=bytewise.alphabet(), show_progress=False
        ),
    )
    words.add_tokens(["<think>", "</think>", "\n\n"])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<|im_end|>", chat_template=TEMPLATE
    )
    shape = {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": 256,
        "initializer_range": 0.1,
    }
    torch.manual_seed(0)
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **shape | settings
    )
    transformers.Qwen3ForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
