"""Training speed beside a stock SFTTrainer: on identical tokens, and with a 930-token rubric in every prompt.

python -m benchmarks.train_speed EXAMPLES --student MODEL
"""

import functools
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import datasets
import torch
import transformers
import trl

from benchmarks.local_timing import Rival, compare, seconds
from finetune.training.examples import by_origin, read_examples
from finetune.training.options import TrainOptions
from finetune.training.packing import Tokenized, size, tokenize
from finetune.training.trainer import PackedTrainer, load_base, lora
from programs.models.local.chat import Chat
from programs.models.local.weights import attention_kernels, load_chat
from programs.validation.signature import RUBRIC

RUBRIC_TOKENS = 930
"""The length of the MedVAL authors' prompt. Speed depends on nothing else, so our own rubric is repeated to fill it."""
OPTIONS = TrainOptions(epochs=1)


def ours(student: str, chat: Chat, groups: list[list[Tokenized]], options: TrainOptions) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as folder:
        trainer = PackedTrainer(load_base(student, options), chat, groups, options, Path(folder))
        trainer.args.save_strategy = "no"
        click.echo(f"{sum(map(size, trainer.rows)):,} tokens after packing", err=True)
        return sum(map(len, groups)), seconds(trainer.finish)


def stock(student: str, chat: Chat, examples: list[Tokenized], **changes: Any) -> tuple[int, float]:
    """TRL's defaults, but for what the machine needs, no truncation, and the same adapter and examples a step."""
    gpu = torch.cuda.is_available()
    rows = [
        {"input_ids": each.tokens, "labels": [-100] * (len(each.tokens) - reply) + each.tokens[-reply:]}
        for each in examples
        for reply in [len(each.weights)]
    ]
    with tempfile.TemporaryDirectory() as folder, attention_kernels():
        settings = trl.SFTConfig(
            folder,
            num_train_epochs=1,
            gradient_accumulation_steps=OPTIONS.batch_size // 8,
            max_length=None,
            use_cpu=not gpu,
            bf16=gpu,
            save_strategy="no",
            disable_tqdm=True,
            **changes,
        )
        trainer = trl.SFTTrainer(
            load_base(student, OPTIONS),
            settings,
            train_dataset=datasets.Dataset.from_list(rows),
            processing_class=chat.tokenizer,
            peft_config=lora(OPTIONS),
        )
        trainer.remove_callback(transformers.PrinterCallback)
        return len(examples), seconds(trainer.train)


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--student", default="HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True)
@click.option("--sources", default=16, show_default=True, help="Train on the examples of this many sources.")
@click.option(
    "--rubric-examples", default=8, show_default=True, help="How many of them carry the rubric, which is slow."
)
@click.option("--rounds", default=3, show_default=True)
@click.option("--load-in-4bit", is_flag=True, help="Also time our trainer on 4-bit weights.")
def main(file: Path, student: str, sources: int, rubric_examples: int, rounds: int, load_in_4bit: bool) -> None:
    datasets.disable_progress_bars()
    program, read = read_examples(file)
    chat = load_chat(student)
    groups = [[tokenize(each, program, chat, 1) for each in group] for group in by_origin(read)[:sources]]
    examples = list(itertools.chain(*groups))
    missing = RUBRIC_TOKENS - chat.fixed_length(read[0].prompt(program))
    rubric = list(itertools.islice(itertools.cycle(chat.tokenizer.encode(RUBRIC)), missing))
    with_rubric = [replace(each, tokens=rubric + each.tokens) for each in examples[:rubric_examples]]
    lengths = [len(each.tokens) for each in examples]
    print(f"{len(examples)} examples of {min(lengths)} to {max(lengths)} tokens, {sum(lengths):,} in all")
    rivals: dict[str, Rival] = {
        "Chartproof": functools.partial(ours, student, chat, groups, OPTIONS),
        "Stock, identical tokens": functools.partial(stock, student, chat, examples),
        "Stock, with the rubric": functools.partial(stock, student, chat, with_rubric),
    }
    if not torch.cuda.is_available():  # Chartproof turns checkpointing off on a CPU, so show what that alone gives.
        rivals["Stock, no checkpointing"] = functools.partial(
            stock, student, chat, examples, activation_checkpointing=False
        )
    if load_in_4bit:
        rivals["Chartproof, 4-bit"] = functools.partial(
            ours, student, chat, groups, replace(OPTIONS, load_in_4bit=True)
        )
    stock(student, chat, examples[:2])  # The first steps of a process pay for loading and compiling kernels.
    ours(student, chat, groups[:1], OPTIONS)
    compare(rivals, rounds)


if __name__ == "__main__":
    main()
