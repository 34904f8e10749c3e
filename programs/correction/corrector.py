"""The paper's UW pipeline: detect, localize, correct."""

import dspy

from programs.correction.base import BaseCorrector, sentence_at
from programs.correction.records import Correction, Note
from programs.correction.signatures import Correct, Detect, Localize
from programs.models.prompted import chain_of_thought


class Corrector(BaseCorrector):
    """Proofreads a note by the model's own medical knowledge."""

    kind = "corrector"

    def __init__(self, lm: dspy.BaseLM | None = None, paper_gate: bool = False) -> None:
        super().__init__(lm, paper_gate)
        self.detect = chain_of_thought(Detect, "what the findings point to, and whether the note agrees")
        self.localize = chain_of_thought(Localize, "which statement does not fit, and why")
        self.correct = chain_of_thought(Correct, "what the sentence should say, and why")

    def proofread(self, note: Note) -> Correction:
        detected = self.detect(note=note.numbered)
        if not detected.has_error:
            return note.no_error(self.name, detected.reasoning)
        sentence_id = self.localize(note=note.numbered).sentence_id
        fix = self.correct(note=note.numbered, sentence=sentence_at(note, sentence_id))
        return note.proposal(sentence_id, fix.corrected, self.name, fix.reasoning)
