"""Stores verdicts of a test's choosing, for the commands that read a finished run."""

from programs.quotes import locate
from programs.records import Case, Error, Reason, RepairVerdict, Verdict
from tests.files import write_jsonl


def store_verdicts(path, rows, levels, **fields):
    """A level of None is unchecked. An unsafe verdict marks a dose of 50 mg, if the output has one."""
    verdicts = []
    for number, (row, level) in enumerate(zip(rows, levels, strict=True), 1):
        case = Case.model_validate(row)
        spans = {"output_span": locate("50 mg", case.output), "source_span": locate("5 mg", case.source)}
        verdict = case.unchecked(Reason(code="timeout", message="No answer in time."), "test")
        if level:
            errors = [Error(category="detail_misidentification", explanation="Wrong dose.", **spans)] * (level > 2)
            given = {"status": "checked", "reason": None, "risk_level": level, "p_unsafe": level / 5, "errors": errors}
            verdict = Verdict(**dict(verdict) | given | {"needs_review": level > 2} | fields)
        if "repair" in fields:
            verdict = RepairVerdict.of(verdict, *(("offered", fields["repair"]) if level else ("unchecked",)))
        verdicts.append(verdict.model_dump(mode="json") | {"row": number, "id": case.id})
    return write_jsonl(path, verdicts)
