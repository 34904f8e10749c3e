"""What the four stages' commands share: where their output goes, and their answer to `--model`."""

from pathlib import Path

import click

from programs.commands import Decorator
from programs.errors import UsageError

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
jsonl_option = click.option(
    "-o", "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .jsonl file."
)
folder_option = click.option(
    "-o", "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to fill."
)


def no_model_option(instead: str) -> Decorator:
    """Answers `--model`, which the other commands take. Click would suggest `--model-dir`."""

    def refuse(_context: click.Context, _option: click.Parameter, model: str | None) -> None:
        if model:
            raise click.UsageError(f"This command has no --model. Use {instead}.")

    return click.option("--model", hidden=True, expose_value=False, callback=refuse)


def jsonl_path(out: str | Path) -> Path:
    if Path(out).suffix.lower() != ".jsonl":
        raise UsageError(f"This stage writes JSONL, so the name of {out} must end in .jsonl.")
    return Path(out)
