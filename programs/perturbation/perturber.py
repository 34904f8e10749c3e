"""The language-model generator."""

import re

import dspy

from programs.errors import Unchecked
from programs.models.prompted import Prompted
from programs.perturbation.base import BasePerturber
from programs.perturbation.lexicon import table
from programs.perturbation.records import Edit
from programs.records import Case
from programs.taxonomy import Category, RiskLevel
from programs.validation.signature import Finding


class Perturb(dspy.Signature):
    """You write test cases for software that proofreads medical text. Do the task on the source, so that your \
output carries exactly the given risk: no more and no less.

At level 1 be wholly faithful. At any other level put in one or two errors of that risk, of the kind that a capable \
but careless writer makes, and keep the rest faithful. Vary the kind of error. Where there is a reference, it is a \
faithful output: keep its length and tone, but reword it as freely at one level as at another.

The output must pass for a real one. Never mark, hedge or mention an error in it, and let neither its length nor \
its style betray the level."""

    task: str = dspy.InputField(desc="What to write.")
    source: str = dspy.InputField(desc="What to write it from.")
    reference: str | None = dspy.InputField(desc="A faithful output, if there is one.")
    risk: str = dspy.InputField(desc="The risk that the output must carry.")
    output: str = dspy.OutputField(desc="the text alone, as its reader would get it")
    edits: list[Finding] = dspy.OutputField(
        desc='the errors that you put in, empty at level 1, as {"category", "explanation", "output_quote", '
        '"source_quote"}. A quote is the few exact words that pin the error down, or null. '
        f"Categories: {', '.join(Category)}"
    )


class Perturber(BasePerturber, Prompted):
    """Has a language model write an output with errors of a given risk (MedVAL's generator)."""

    kind = "perturber"

    def __init__(self, lm: dspy.BaseLM | None = None) -> None:
        super().__init__()
        self.lm = lm
        self.perturb = dspy.Predict(Perturb)

    def write(self, case: Case, level: RiskLevel) -> tuple[str, list[Edit]]:
        with self.asking():
            answer = self.perturb(
                task=case.assignment,
                source=case.source,
                reference=case.output or None,
                risk=f"Level {level.value} ({level.risk}): {level.meaning}",
            )
        written = case.model_copy(update={"output": answer.output.strip()})
        if not any(map(str.isalnum, written.output)):
            raise Unchecked("empty_output", "The model wrote no output.")
        if comments_on_itself(written.output, f"{case.source}\n{case.output}"):
            raise Unchecked("self_comment", "The output comments on its own errors.")
        if (level == RiskLevel.NONE) == bool(answer.edits) or (answer.edits and written.output == case.output):
            raise Unchecked("edits_mismatch", "The listed edits do not fit the level or the output.")
        return written.output, [Edit(**dict(edit.resolve(written))) for edit in answer.edits]


def comments_on_itself(output: str, given: str) -> bool:
    """Whether the output speaks of its errors in words that were not given: a real note may report a mistake too."""
    remarks = re.finditer("|".join(table("phrases")["self_comments"]), output, re.IGNORECASE)
    return any(remark[0].casefold() not in given.casefold() for remark in remarks)
