"""The command-line options that describe an input file and a run, for every command that has one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import click

from programs.commands import Decorator, option_group
from programs.taxonomy import Task

FILE = click.Path(dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Layout:
    """How to read a file whose columns, encoding or task are not the standard ones."""

    source_column: str | None = None
    output_column: str | None = None
    task_column: str | None = None
    note_column: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    task: str | None = None
    """For rows that name none."""
    instruction: str | None = None
    keep: tuple[str, ...] = ()
    encoding: str = "utf-8"
    sheet: str | None = None

    def for_manifest(self) -> dict[str, Any]:
        """The options that were given, without those that can hold patient text: an instruction, a sheet's name."""
        left_out = "instruction", "sheet", "encoding", "label_column"
        given = {name: value for name, value in vars(self).items() if value and name not in left_out}
        return given | ({"keep": list(self.keep)} if self.keep else {})


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for value in values for name in value.split(",") if name.strip()))


def _column(role: str, holds: str) -> Decorator:
    return click.option(f"--{role}-column", metavar="NAME", help=f"The column that holds {holds}.")


_OPTIONS = {
    "task": click.option(
        "--task",
        type=click.Choice([task.value for task in Task], case_sensitive=False),
        metavar="TASK",
        help=f"What the AI was asked to write, for rows that do not say: {', '.join(Task)}.  [default: general]",
    ),
    "instruction": click.option("--instruction", help="Your own wording of the task, for a language model."),
    "source_column": _column("source", "what the AI was given"),
    "output_column": _column("output", "what the AI wrote"),
    "output_or_reference": _column("output", "what the AI wrote, or the reference to perturb"),
    "task_column": _column("task", "the task"),
    "note_column": _column("note", "the note"),
    "id_column": _column("id", "the id"),
    "label_column": _column("label", "the true risk level"),
    "keep": click.option(
        "--keep",
        metavar="NAMES",
        multiple=True,
        callback=_names,
        help="Columns to carry through, such as mrn,encounter.",
    ),
    "encoding": click.option("--encoding", default="utf-8", show_default=True, help="The text file's encoding."),
    "sheet": click.option("--sheet", metavar="NAME", help="The workbook's sheet, if several would do."),
}
CASE_COLUMNS = ("source_column", "output_column", "task_column")
SOURCE_COLUMNS = ("source_column", "output_or_reference", "task_column")


def layout_options(*names: str) -> Decorator:
    """The named options of `Layout`, and those that every file takes, as one `layout` argument."""
    return option_group("layout", Layout, *(_OPTIONS[name] for name in (*names, "id_column", "encoding", "sheet")))


@dataclass(frozen=True)
class Bank:
    """The question bank that a command names, if any."""

    bank: Path | None = None
    retriever: Literal["tfidf", "bm25"] = "tfidf"

    def keywords(self) -> dict[str, Any]:
        """For a corrector's constructor."""
        from data.notes import read_bank

        return {"bank": read_bank(self.bank, self.retriever)} if self.bank else {}


bank_options = option_group(
    "bank",
    Bank,
    click.option("--bank", type=click.Path(path_type=Path), help="Exam questions with their options and answers."),
    click.option(
        "--retriever", type=click.Choice(["tfidf", "bm25"]), default="tfidf", show_default=True, help="For --bank."
    ),
)


@dataclass(frozen=True)
class Cluster:
    """The Ray cluster that a run uses, if any."""

    ray: str | None = None
    """Its address: `auto` or `HOST:PORT`."""
    ray_cpus: int = 4
    """For each worker that has no GPU."""


cluster_options = option_group(
    "cluster",
    Cluster,
    click.option("--ray", metavar="ADDRESS", help="Run on the Ray cluster that this machine is in: auto or HOST:PORT."),
    click.option(
        "--ray-cpus",
        type=click.IntRange(1),
        default=Cluster.ray_cpus,
        show_default=True,
        help="Cores for each of Ray's workers, in a cluster without GPUs.",
    ),
)
concurrency_option = click.option(
    "--concurrency", type=click.IntRange(1, 1024), help="Cases in work at once.  [default: to suit the model]"
)
out_option = click.option(
    "-o",
    "--out",
    type=FILE,
    help="The results file, .jsonl or .csv. The same command resumes it.  [default: the terminal, or JSONL to a pipe]",
)
