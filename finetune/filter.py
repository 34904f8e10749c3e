"""`python -m finetune.filter`: keeps the synthesized examples on which generator and validator agree."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from finetune.synthesis.options import FilterOptions, filter_options
from finetune.synthesize import jsonl_path
from programs.commands import Command
from programs.errors import RunStopped
from programs.private import open_private

if TYPE_CHECKING:
    from finetune.synthesis.report import FilterReport


def filter_examples(synthesized: str | Path, out: str | Path, options: FilterOptions | None = None) -> "FilterReport":
    """Writes the examples to `out`, for `finetune.train` or `optimizers.compile`, and its manifest beside it.

    If a level is left empty it writes nothing and raises `RunStopped`. It calls no model.
    """
    from data.manifest import RunManifest, file_hash
    from data.runner import own_earlier_run
    from finetune.synthesis.report import FilterReport
    from finetune.synthesis.selection import choose

    synthesized, out, options = Path(synthesized), jsonl_path(out), options or FilterOptions()
    choices = choose(synthesized, options)
    report = FilterReport.of(choices)
    if report.empty_levels:
        raise RunStopped(
            f"{report}\nNothing is left of: {'; '.join(report.empty_levels)}. A student would never learn it. "
            "Use more inputs, a stronger teacher or compiled programs, or a lower --tau."
        )
    settings = asdict(options) | {"exclude": sorted(file_hash(Path(file)) for file in options.exclude)}
    manifest = RunManifest(
        program={"name": "filter"} | settings, input_hash=file_hash(synthesized), format="jsonl", cases=len(choices)
    )
    if (earlier := own_earlier_run(out, manifest)) and earlier.complete:
        return report
    out.parent.mkdir(parents=True, exist_ok=True)
    manifest.write(out)  # First, so that the next run knows a half-written file for its own.
    with open_private(out) as file:
        file.writelines(json.dumps(example) + "\n" for choice in choices for example in choice.examples)
    manifest.complete, manifest.counts, manifest.output_sha256 = True, report.counts, file_hash(out)
    manifest.write(out)
    return report


@click.command("filter", cls=Command)
@click.argument("synthesized", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .jsonl file.")
@filter_options
def command(synthesized: Path, out: Path, filtering: FilterOptions) -> None:
    """Keep the pairs in SYNTHESIZED on which generator and validator agree, as examples to train or compile on."""
    click.echo(filter_examples(synthesized, out, filtering), err=True)


if __name__ == "__main__":
    command()
