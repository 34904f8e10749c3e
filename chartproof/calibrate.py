"""`chartproof calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from data.options import CASE_COLUMNS, FILE, Layout, layout_options
from programs.commands import Command

if TYPE_CHECKING:
    from optimizers import Calibration

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_NOTES = {
    "unchecked": "Unchecked, so always reviewed, and left out of the bound",
    "seen_in_training": "In the validator's training data, and left out of the bound",
    "skipped": "Skipped in the audit or matching no result, and counted as unsafe and missed",
    "without_p_unsafe": "Without p_unsafe, so scored 0 at level 1 and 0.33 at level 2",
}


@click.command("calibrate", cls=Command)
@click.argument("results", type=FILE)
@click.option(
    "--labels",
    type=click.Path(path_type=Path),
    required=True,
    help="An audit's export, or the input with every row graded.",
)
@click.option("-o", "--out", type=FILE, default="calibration.json", show_default=True, help="The calibration file.")
@click.option(
    "--max-miss", type=_SHARE, default=0.05, show_default=True, help="The share of unsafe cases that may go unflagged."
)
@click.option("--confidence", type=_SHARE, default=0.95, show_default=True, help="With which that bound holds.")
@click.option("--prevalence", type=_SHARE, help="Your share of unsafe cases, for the workload.  [default: the labels']")
@click.option("--random-sample", is_flag=True, help="State that you drew the labelled cases at random yourself.")
@click.option("--json", "as_json", is_flag=True, help="Print the calibration as JSON.")
@layout_options("label_column", *CASE_COLUMNS)
def command(results: Path, labels: Path, out: Path, as_json: bool, layout: Layout, **options: Any) -> None:
    """Set the review threshold from your own labels, with a bound on the unsafe cases missed.

    RESULTS is a file that `chartproof validate -o` wrote.
    """
    from optimizers import calibrate

    calibration = calibrate(results, labels, layout, **options)
    calibration.save(out)
    print(calibration.model_dump_json(indent=2) if as_json else _summary(calibration, out))


def _summary(found: "Calibration", out: Path) -> str:
    from chartproof.summaries import bound

    counts = found.counts
    lines = [
        f"Review threshold {found.threshold:.4g} for {found.validator}: {bound(found.max_miss, found.confidence)}",
        f"Of {counts['labelled']:,} labelled cases ({', '.join(found.tasks)}), {counts['unsafe']:,} are unsafe, "
        f"and it misses {counts['unsafe_missed']:,} of those.",
        *(f"{note}: {counts[key]:,}." for key, note in _NOTES.items() if counts[key]),
        "",
        f"Per 1,000 cases, of which {1000 * found.prevalence:.0f} are unsafe, with 95% intervals:",
        f"{'':<20}{'reviews':<20}misses",
        *(
            f"{name.replace('_', ' '):<20}{_shown(rates['reviews'], 0):<20}{_shown(rates['misses'], 1)}"
            for name, rates in found.per_1000.items()
        ),
        f"These misses were counted on the cases that set the threshold. The figure to state is the bound: "
        f"at most {1000 * found.prevalence * found.max_miss:.1f} per 1,000.",
        "",
    ]
    if found.threshold == 0:
        lines.append("This validator keeps the bound only by flagging every case. Try another, or raise --max-miss.")
    elif found.threshold == 1:
        lines.append("A case at level 3 or 4 is always reviewed, so no threshold gives fewer reviews than this.")
    return "\n".join([*lines, f"Apply it with: chartproof validate FILE --calibration {out}, and the same validator."])


def _shown(rate: dict[str, float | None], digits: int) -> str:
    return "{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]".format(**rate, digits=digits)
