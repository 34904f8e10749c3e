"""Cases a second of a local student, with and without --no-explain, beside `generate` on one case at a time.

python -m benchmarks.local_speed EXAMPLES --student FOLDER
"""

import functools
import logging
from contextlib import suppress
from pathlib import Path

import click
import torch

from benchmarks.local_timing import compare, seconds
from data.pool import in_order
from finetune.training.examples import Example, read_examples
from programs import make_lm
from programs.errors import Unchecked
from programs.models.local.engine import REPLY_TOKENS
from programs.models.local.weights import attention_kernels, load_chat, load_model
from programs.validation.student import Student


def batched(student: str, examples: list[Example], limits: dict[int, int], explain: bool) -> tuple[int, float]:
    program = Student(make_lm(f"hf/{student}"), explain=explain)

    def validate(example: Example) -> None:
        config = {"max_tokens": limits[id(example)]} if explain and limits else {}
        with program.asking(), suppress(Unchecked):
            program.validate(**example.inputs, config=config)

    validate(examples[0])  # Loads the model.
    return len(examples), seconds(lambda: list(in_order(validate, examples, program.concurrency)))


def one_at_a_time(student: str, examples: list[Example], limits: dict[int, int]) -> tuple[int, float]:
    model, chat, program = load_model(student), load_chat(student), Student()

    def generate(example: Example) -> None:
        prompt = torch.tensor([chat.prompt(example.prompt(program))], device=model.device)
        with attention_kernels():
            model.generate(
                prompt,
                attention_mask=torch.ones_like(prompt),
                do_sample=False,
                max_new_tokens=limits.get(id(example), REPLY_TOKENS),
            )

    generate(examples[0])
    return len(examples), seconds(lambda: list(map(generate, examples)))


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--student", required=True)
@click.option("--cases", default=128, show_default=True)
@click.option("--slow-cases", default=32, show_default=True, help="How many of them to generate one at a time.")
@click.option("--rounds", default=3, show_default=True)
@click.option(
    "--random-weights", is_flag=True, help="Such a model never stops: end each reply at its example's length."
)
def main(file: Path, student: str, cases: int, slow_cases: int, rounds: int, random_weights: bool) -> None:
    logging.getLogger("dspy").setLevel(logging.ERROR)
    program, read = read_examples(file)
    examples, chat = read[:cases], load_chat(student)
    replies = {id(each): len(chat.reply(each.prompt(program), each.reply(program))) for each in examples}
    prompts = [len(chat.prompt(each.prompt(program))) for each in examples]
    print(
        f"{len(examples)} cases; prompts of {min(prompts)} to {max(prompts)} tokens, {sum(prompts) / len(prompts):.0f} "
        f"on average; the examples' replies have {sum(replies.values()) / len(replies):.0f}"
    )
    limits = replies if random_weights else {}
    rivals = {
        "--no-explain": functools.partial(batched, student, examples, limits, False),
        "Whole replies, batched": functools.partial(batched, student, examples, limits, True),
        "Whole replies, one at a time": functools.partial(one_at_a_time, student, examples[:slow_cases], limits),
    }
    compare(dict(rivals), rounds)


if __name__ == "__main__":
    main()
