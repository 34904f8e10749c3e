"""The corrector's examples: a teacher corrects labelled notes, and each of its calls is recorded."""

from pathlib import Path
from typing import Any

import dspy

from data.cases import Stream
from data.note_labels import Truth, read_labelled_notes
from data.options import Layout
from finetune.synthesis.records import Attempt, Call
from programs.correction.corrector import Corrector
from programs.correction.records import Note
from programs.program import Program
from programs.records import Item, Reason, digest


class LabelledNote(Item):
    note: Note
    truth: Truth

    @property
    def case_hash(self) -> str:
        return digest(self.note.case_hash, self.truth.sentence_id, self.truth.corrected_sentence)

    @property
    def origin(self) -> str:
        return self.note.text

    def inputs(self) -> dict[str, Any]:
        return {"item": self}

    def unchecked(self, reason: Reason, decided_by: str) -> Attempt:
        return self.attempt(status="unchecked", decided_by=decided_by, reason=reason)

    def attempt(self, **fields: Any) -> Attempt:
        fields |= {"gold_sentence_id": self.truth.sentence_id, "gold_sentence": self.truth.corrected_sentence}
        return Attempt(case_hash=self.case_hash, note=self.note.text, **fields)


def read_gold_notes(file: Path, layout: Layout) -> Stream[LabelledNote]:
    notes = [
        LabelledNote(id=each.item.id, note=each.item.model_copy(update={"row": None}), truth=each.label)
        for each in read_labelled_notes(file, layout)
    ]
    return Stream(file, notes.__iter__)


class AttemptMaker(Program):
    """Runs a corrector, which never sees the label, and records each of its predictors' calls."""

    result_field = "attempt"
    result_type = Attempt

    def __init__(self, corrector: Corrector) -> None:
        super().__init__()
        self.corrector = corrector

    @property
    def name(self) -> str:
        return self.corrector.name

    @property
    def concurrency(self) -> int:
        return self.corrector.concurrency

    def identity(self) -> dict[str, Any]:
        return self.corrector.identity() | {"traced": True}

    def forward(self, item: LabelledNote) -> dspy.Prediction:
        trace: list[Any] = []
        with dspy.context(trace=trace):
            correction = self.corrector(note=item.note).correction
        names = {id(predictor): name for name, predictor in self.corrector.named_predictors()}
        calls = [Call(predictor=names[id(step)], inputs=asked, outputs=dict(said)) for step, asked, said in trace]
        outcome = {name: getattr(correction, name) for name in ("status", "decided_by", "reason")}
        return dspy.Prediction(attempt=item.attempt(correction=correction, calls=calls, **outcome))
