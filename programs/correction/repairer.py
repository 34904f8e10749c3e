"""Repair against the source: validate, mend the errors, and validate again."""

from typing import Any

import dspy

from programs.correction.deletion import caused_omission, deletes_content
from programs.correction.edits import Edit, apply_edits
from programs.errors import Unchecked, UsageError
from programs.models.prompted import Prompted, chain_of_thought
from programs.records import Case, Error, Reason, Repair, RepairVerdict, Span, Verdict
from programs.taxonomy import RiskLevel
from programs.validation.base import BaseValidator

ATTEMPTS = 2

_DELETES = (
    "deletes_content",
    "The edits removed something that the output should say. Correct it from the source instead of removing it.",
)
_NOT_LOWER = "risk_not_lower", "A second review found the edited output no better."
_WORTH_ANOTHER_TRY = {"bad_edit", _DELETES[0], _NOT_LOWER[0]}


class Mend(dspy.Signature):
    """You are a physician correcting medical text. An AI was given a task and a source, and wrote the output. \
A reviewer listed its errors. Make the smallest edits after which a careful physician would sign the output.

Mend every listed error that is real, wherever it recurs, and any other that could mislead. Put what the source says \
in the place of what is wrong, and add what matters and was left out. Remove words only where they are invented and \
the source has nothing to put in their place: never remove a finding, drug, dose, plan or question in order to be rid \
of an error in it. Add nothing that the source does not support; where the source only asks a question, use \
established medical knowledge. Keep the output's language, style and layout, keep to the task, and leave what is right \
as it is. The edited text must read well and hold no remark about the errors or the edits. If last_try is not null, \
it says why earlier edits of this same output were not used."""

    task: str = dspy.InputField(desc="What the AI was asked to write.")
    source: str = dspy.InputField(desc="What the AI was given.")
    output: str = dspy.InputField(desc="What the AI wrote.")
    errors: list[dict[str, str | None]] = dspy.InputField(desc="What the reviewer found.")
    last_try: str | None = dspy.InputField(desc="Why earlier edits of this output were not used, if there were any.")
    edits: list[Edit] = dspy.OutputField(
        desc='a list, empty if nothing is wrong, of {"quote", "replacement"}. A quote is whole words of the output, '
        "copied character for character, and long enough to stand there only once. Quotes do not overlap. To add "
        'words, quote those beside the place and repeat them in the replacement; to remove words, replace them with ""'
    )


class Repairer(BaseValidator, Prompted):
    """Gives a validator's verdict, and with a flagged one the smallest edit that lowers its risk, if it finds one.

    `lm` writes the edits, and is the validator's first model unless given. Of up to `attempts` tries, each goes on
    from the best text so far.
    """

    kind = "repairer"
    result_type = RepairVerdict

    def __init__(self, validator: BaseValidator, lm: dspy.BaseLM | None = None, attempts: int = ATTEMPTS) -> None:
        super().__init__(validator.threshold)
        if attempts < 1:
            raise UsageError("A repair takes at least one attempt.")
        self.validator, self.attempts = validator, attempts
        self.lm = lm or next((part.lm for _, part in validator.named_sub_modules(Prompted)), None)
        self.mend = chain_of_thought(Mend, "what each error should say instead, in a few sentences")

    @property
    def name(self) -> str:
        return self.validator.name

    @property
    def concurrency(self) -> int:
        return max(self.validator.concurrency, super().concurrency)

    def identity(self) -> dict[str, Any]:
        own = super().identity()
        repair = {"prompts": own["prompts"], "model": own["model"], "attempts": self.attempts}
        return self.validator.identity() | {"repair": repair}

    def training_sources(self) -> set[str]:
        return self.validator.training_sources()

    def unchecked(self, item: Any, reason: Reason) -> RepairVerdict:
        """A broken or empty row has a status too, so that every row of a run has the same columns."""
        return RepairVerdict.of(item.unchecked(reason, self.name), "unchecked")

    def decide(self, case: Case) -> RepairVerdict:
        verdict = self.validator.verdict_on(case)
        if verdict.risk_level is None:
            return RepairVerdict.of(verdict, "unchecked")
        if not verdict.needs_review:
            return RepairVerdict.of(verdict, "not_flagged")
        if not (verdict.errors or verdict.risk_level.unsafe):
            return RepairVerdict.of(verdict, "no_errors")
        best, latest, failure = case, verdict, None
        for _ in range(self.attempts):
            try:
                best, latest = self.improve(best, latest, failure.message if failure else None)
                failure = None
            except Unchecked as cause:
                failure = cause
            if not (failure.code in _WORTH_ANOTHER_TRY if failure else _level(latest).unsafe):
                break
        if failure and best is case:
            return RepairVerdict.of(verdict, failure.code)
        repair = Repair(output=best.output, risk_level=_level(latest), p_unsafe=latest.p_unsafe)
        return RepairVerdict.of(verdict, "offered", repair)

    def improve(self, case: Case, verdict: Verdict, last_try: str | None) -> tuple[Case, Verdict]:
        """The case with a better output, and the verdict on that. Raises `Unchecked` if this try gives none."""
        errors = [_quoted(case, error) for error in verdict.errors]
        with self.asking():
            edits = self.mend(
                task=case.assignment, source=case.source, output=case.output, errors=errors, last_try=last_try
            ).edits
        text = apply_edits(case.output, edits)
        if text.split() == case.output.split():
            raise Unchecked("no_edit", "The model proposed no change.")
        if deletes_content(case, verdict.errors, text):
            raise Unchecked(*_DELETES)
        mended = case.model_copy(update={"output": text})
        after = self.validator.verdict_on(mended)  # It sees neither the earlier text nor the errors.
        if after.reason:
            raise Unchecked(after.reason.code, after.reason.message)
        if caused_omission(case, verdict.errors, text, after.errors):
            raise Unchecked(*_DELETES)
        # Within one level, a slightly lower p_unsafe is noise unless it ends the need for review.
        if (_level(after), after.needs_review) >= (_level(verdict), verdict.needs_review):
            raise Unchecked(_NOT_LOWER[0], " ".join([_NOT_LOWER[1], *(error.explanation for error in after.errors)]))
        return mended, after


def _level(verdict: Verdict) -> RiskLevel:
    return verdict.risk_level or RiskLevel.HIGH


def _quoted(case: Case, error: Error) -> dict[str, str | None]:
    def words(text: str, span: Span | None) -> str | None:
        return text[slice(*span)] if span else None

    return {
        "category": error.category.value,
        "explanation": error.explanation,
        "output_quote": words(case.output, error.output_span),
        "source_quote": words(case.source, error.source_span),
    }
