"""The command-line options that name a model, for every command that takes one."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from programs.commands import option_group

if TYPE_CHECKING:
    from programs.models.factory import Model

TIMEOUT = 120.0
RETRIES = 3
MODEL_DIR = "CHARTPROOF_MODEL_DIR"

MODEL_HELP = "A LiteLLM name (openai/NAME, anthropic/NAME, ollama_chat/NAME), hf/NAME to run it here, or batch/NAME."


@dataclass(frozen=True)
class Connection:
    """How to reach the models that a command names. The key comes from the environment, never from an argument."""

    api_base: str | None = None
    batch_dir: Path | None = None
    max_tokens: int | None = None
    timeout: float = TIMEOUT
    retries: int = RETRIES

    def lm(self, name: str) -> "Model":
        from programs.models.factory import make_lm

        return make_lm(name, **asdict(self))


def _use_model_dir(context: click.Context, _option: click.Parameter, folder: Path | None) -> None:
    """The option sets the variable while the command runs, so that child processes and workers follow it too."""
    if folder:
        before = os.environ.get(MODEL_DIR, "")
        os.environ[MODEL_DIR] = str(folder)
        context.call_on_close(lambda: os.environ.update({MODEL_DIR: before}))


model_dir_option = click.option(
    "--model-dir",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    expose_value=False,
    callback=_use_model_dir,
    help=f"Take hub models only from this folder, which `chartproof fetch` filled.  [default: ${MODEL_DIR}]",
)
connection_options = option_group(
    "connection",
    Connection,
    click.option("--api-base", metavar="URL", help="An OpenAI-compatible server, such as http://localhost:8000/v1."),
    click.option(
        "--batch-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="Where a batch/ model writes its requests and finds their results.",
    ),
    click.option("--max-tokens", type=click.IntRange(1), help="The longest reply.  [default: the model's own limit]"),
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=TIMEOUT,
        show_default=True,
        help="Seconds to wait for a reply.",
    ),
    click.option(
        "--retries", type=click.IntRange(0), default=RETRIES, show_default=True, help="Further tries of a failed call."
    ),
    model_dir_option,
)
