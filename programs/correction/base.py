"""The call and the result that both correction pipelines share."""

from typing import Any

import dspy

from programs.correction.records import Correction, Note
from programs.correction.rouge import rouge
from programs.errors import Unchecked, UsageError
from programs.models.prompted import Prompted
from programs.records import Reason, require_text

PAPER_GATE = 0.7


class BaseCorrector(Prompted):
    """Finds the one wrong sentence in a note, if any, and proposes a fix. A subclass supplies `proofread`."""

    result_field = "correction"
    result_type = Correction

    def __init__(self, lm: dspy.BaseLM | None = None, paper_gate: bool = False) -> None:
        super().__init__()
        self.lm, self.paper_gate = lm, paper_gate

    def proofread(self, note: Note) -> Correction:
        """Runs the stages on a note that is not empty, or raises `Unchecked`."""
        raise NotImplementedError

    def forward(self, note: str | Note) -> dspy.Prediction:
        if not isinstance(note, str | Note):
            raise UsageError('The note must be a string or a Note. For a missing one, such as None or NaN, pass "".')
        note = Note.of(note) if isinstance(note, str) else note
        try:
            require_text("note", note.text)
            with self.asking():
                correction = self.proofread(note)
        except Unchecked as failure:
            correction = note.unchecked(Reason.of(failure), self.name)
        return dspy.Prediction(correction=_gated(correction) if self.paper_gate else correction)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"paper_gate": self.paper_gate}


def sentence_at(note: Note, sentence_id: int) -> str:
    if sentence_id not in note.sentences:
        raise Unchecked("no_such_sentence", "The model flagged an error, but named no sentence of the note.")
    return note.sentences[sentence_id]


def _gated(correction: Correction) -> Correction:
    """The paper's contest device: a proposal far from its sentence is replaced by that sentence, error and all."""
    original, fix = correction.original_sentence, correction.corrected_sentence
    if original and fix and rouge("rougeL", original, fix) < PAPER_GATE:
        return correction.model_copy(update={"corrected_sentence": original})
    return correction
