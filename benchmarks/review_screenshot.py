"""Takes the picture of the review page that the manual shows, from invented cases and verdicts.

python -m benchmarks.review_screenshot docs/review.png
"""

import tempfile
import tomllib
from pathlib import Path
from typing import Any

import click

from benchmarks.browser import chromium
from chartproof.review import write_report
from programs.quotes import locate
from programs.records import Case, Error, Reason, Repair, RepairVerdict, Verdict
from programs.taxonomy import RiskLevel


def verdict_of(case: Case, given: dict[str, Any]) -> Verdict:
    if "level" not in given:
        return case.unchecked(Reason(code="timeout", message="The model did not answer in time."), "example")
    errors = [
        Error(
            category=kind,
            explanation=why,
            output_span=locate(wrong, case.output),
            source_span=locate(fact, case.source),
        )
        for kind, wrong, fact, why in given.get("errors", [])
    ]
    return Verdict(
        case_hash=case.case_hash,
        task=case.task,
        status="checked",
        decided_by="example",
        risk_level=given["level"],
        p_unsafe=given["p_unsafe"],
        needs_review=given["p_unsafe"] >= 0.3,
        errors=errors,
    )


def with_repair(verdict: Verdict, given: dict[str, Any]) -> RepairVerdict:
    if "repair" not in given:
        return RepairVerdict.of(verdict, "no_edit" if verdict.needs_review else "not_flagged")
    return RepairVerdict.of(
        verdict, "offered", Repair(output=given["repair"], risk_level=RiskLevel.NONE, p_unsafe=0.03)
    )


def write_page(folder: Path) -> Path:
    invented = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["cases"]
    results, cases, page = (folder / name for name in ("results.jsonl", "cases.jsonl", "review.html"))
    with results.open("w") as verdicts, cases.open("w") as inputs:
        for row, given in enumerate(invented, 1):
            case = Case.model_validate(given)
            print(case.model_dump_json(), file=inputs)
            verdict = with_repair(verdict_of(case, given), given)
            print(verdict.model_copy(update={"row": row, "id": case.id}).model_dump_json(), file=verdicts)
    write_report(results, cases, page)
    return page


@click.command()
@click.argument("picture", type=click.Path(path_type=Path))
def main(picture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        tab = browser.new_page(viewport={"width": 1440, "height": 900})
        tab.goto(write_page(Path(folder)).as_uri())
        tab.get_by_role("option", name="discharge-1042").click()
        tab.screenshot(path=picture)


if __name__ == "__main__":
    main()
