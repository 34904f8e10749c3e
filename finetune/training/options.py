"""The settings of a training run, and their command-line options."""

from dataclasses import dataclass

import click

from programs.commands import Decorator, option_group
from programs.errors import UsageError

DEFAULT_STUDENT = "Qwen/Qwen3-4B"
STUDENT_KINDS = "lm", "encoder"


@dataclass(frozen=True)
class TrainOptions:
    epochs: float = 2.0
    learning_rate: float = 2e-4
    batch_size: int = 16
    """Examples in one optimizer step, over all devices. Packing makes it approximate."""
    lora_rank: int = 16
    level_weight: float = 10.0
    """How many of the reply's other tokens the level counts for in the loss."""
    held_out: float = 0.1
    reasoning_first: bool = False
    load_in_4bit: bool = False
    train_seed: int = 0
    save_steps: int = 25
    merge: bool = False
    student_kind: str = "lm"
    """A chat model, or an encoder like the built-in screen."""

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate", "batch_size", "lora_rank", "level_weight", "save_steps"):
            if not 0 < getattr(self, name) < float("inf"):
                raise UsageError(f"--{name.replace('_', '-')} must be a number above 0.")
        if not 0 < self.held_out < 1:
            raise UsageError("--held-out is a share of the examples, above 0 and below 1.")
        if self.student_kind not in STUDENT_KINDS:
            raise UsageError(f"--student-kind takes {' or '.join(STUDENT_KINDS)}.")
        for name in ("level_weight", "reasoning_first", "load_in_4bit", "merge"):
            if self.student_kind == "encoder" and getattr(self, name) != getattr(TrainOptions, name):
                raise UsageError(f"--{name.replace('_', '-')} does not go with --student-kind encoder.")


def _number(name: str, meaning: str) -> Decorator:
    default = getattr(TrainOptions, name.removeprefix("--").replace("-", "_"))
    return click.option(name, default=default, show_default=True, help=meaning)


student_option = click.option(
    "--student",
    help="A Hugging Face chat model or its folder. For an encoder: a DeBERTa-v3 model, or an earlier encoder student."
    f"  [default: {DEFAULT_STUDENT}; for an encoder, the built-in screen]",
)
train_options = option_group(
    "training",
    TrainOptions,
    click.option(
        "--student-kind",
        type=click.Choice(STUDENT_KINDS),
        default="lm",
        show_default=True,
        help="A chat model, or an encoder like the built-in screen, which runs on a CPU.",
    ),
    _number("--epochs", "Passes over the examples."),
    _number("--learning-rate", "The peak learning rate."),
    _number("--batch-size", "About how many examples make one step, over all devices."),
    _number("--lora-rank", "The adapter's rank."),
    _number("--level-weight", "How many other tokens the risk level counts for in the loss."),
    _number("--held-out", "The share of examples kept out of training, to score the student on."),
    _number("--train-seed", "Seeds the held-out split, the order of examples and the adapter."),
    _number("--save-steps", "Steps between checkpoints."),
    click.option(
        "--reasoning-first", is_flag=True, help="Reason, then grade, as in the paper. Rules out --no-explain."
    ),
    click.option("--load-in-4bit", is_flag=True, help="Train on 4-bit base weights. Needs a GPU and bitsandbytes."),
    click.option("--merge", is_flag=True, help="Also write DIR/merged, a plain model for vLLM or llama.cpp."),
)
