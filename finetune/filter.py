"""`python -m finetune.filter`: keeps the synthesized examples on which generator and validator agree."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from finetune.options import FILE, jsonl_option, jsonl_path
from finetune.synthesis.options import FilterOptions, filter_options
from programs.commands import Command, tell
from programs.errors import RunStopped
from programs.private import open_private

if TYPE_CHECKING:
    from finetune.synthesis.report import FilterReport


def filter_examples(synthesized: str | Path, out: str | Path, options: FilterOptions | None = None) -> "FilterReport":
    """Writes the examples to `out`, for `finetune.train` or `optimizers.compile`, and its manifest beside it.

    If a level is left empty it leaves no file and raises `RunStopped`. It calls no model.
    """
    from data.manifest import RunManifest, file_hash, manifest_path
    from data.runner import own_earlier_run
    from finetune.synthesis.report import FilterReport
    from finetune.synthesis.selection import choose

    synthesized, out, options = Path(synthesized), jsonl_path(out), options or FilterOptions()
    choices, report = choose(synthesized, options), FilterReport()
    settings = asdict(options) | {"exclude": sorted(file_hash(Path(file)) for file in options.exclude)}
    manifest = RunManifest(
        program={"name": "filter"} | settings, input_hash=file_hash(synthesized), format="jsonl", cases=0
    )
    if (earlier := own_earlier_run(out, manifest)) and earlier.complete:
        for choice in choices:
            report.count(choice)
        return report
    out.parent.mkdir(parents=True, exist_ok=True)
    manifest.write(out)  # First, so that the next run knows a half-written file for its own.
    try:
        with open_private(out) as file:
            for choice in choices:
                report.count(choice)
                file.writelines(json.dumps(example) + "\n" for example in choice.examples)
        if set(report.outcomes) == {"excluded"}:
            raise RunStopped(
                "--exclude removed every input, since each overlaps an evaluation set. "
                "Synthesize from other sources, or exclude only the cases that you will evaluate on."
            )
        if report.empty_levels:
            raise RunStopped(
                f"{report}\nNothing is left of: {'; '.join(report.empty_levels)}. A student would never learn it. "
                "Use more inputs, a stronger teacher or compiled programs, or a lower --tau."
            )
    except BaseException:
        out.unlink(missing_ok=True)  # Or `train` could take a part for the whole.
        manifest_path(out).unlink()
        raise
    manifest.cases, manifest.counts = sum(report.outcomes.values()), report.counts
    manifest.complete, manifest.output_sha256 = True, file_hash(out)
    manifest.write(out)
    return report


@click.command("filter", cls=Command)
@click.argument("synthesized", type=FILE)
@jsonl_option
@filter_options
def command(synthesized: Path, out: Path, filtering: FilterOptions) -> None:
    """Keep the pairs in SYNTHESIZED on which generator and validator agree, as examples to train or compile on."""
    tell(filter_examples(synthesized, out, filtering))


if __name__ == "__main__":
    command()
