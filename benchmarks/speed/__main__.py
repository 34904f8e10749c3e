"""Times each feature through each interface, on small, many and long inputs, and prints a Markdown table.

A PATTERN chooses rows by name, such as validate/cli/many, 'report/*' or '*/long'. The default is all of them.
"""

import tempfile
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.lm_server import serving
from benchmarks.speed.features import ANSWER, rows
from benchmarks.speed.measure import measure


@click.command(help=__doc__)
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    show_default=True,
    help="Multiplies the cases of a `many` row, and the words of a `long` one.",
)
@click.option("--list", "only_list", is_flag=True, help="Name the rows, and run none.")
def main(patterns: tuple[str, ...], scale: float, only_list: bool) -> None:
    chosen = [row for row in rows(scale) if any(fnmatch(row.name, pattern) for pattern in patterns or ["*"])]
    if not chosen:
        raise click.UsageError("No row has such a name. See --list.")
    if only_list:
        click.echo("\n".join(f"{row.name:<26}{row.cases:>8,} cases{row.words:>8,} words" for row in chosen))
        return
    click.echo("| Row | Cases | Words in a source | Seconds | Peak MB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, serving(0, ANSWER) as url:
        for row in chosen:
            seconds, peak = measure(row, Path(folder), url)
            click.echo(f"| {row.name} | {row.cases:,} | {row.words:,} | {seconds:.2f} | {peak:,.0f} |")


if __name__ == "__main__":
    main()
