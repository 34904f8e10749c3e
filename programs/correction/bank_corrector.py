"""The paper's MS pipeline: look the note's question up in a bank, and hold the note to the bank's key."""

from typing import Any

import dspy

from programs.correction.bank import Question, QuestionBank
from programs.correction.base import BaseCorrector, sentence_at
from programs.correction.corrector import Corrector
from programs.correction.records import Correction, Note
from programs.correction.signatures import Compare, CorrectAnswer, Extract, LocalizeAnswer
from programs.errors import UsageError
from programs.models.prompted import chain_of_thought


class ExtractAndCompare(dspy.Module):
    """Finds the answer that a note implies, if any, and whether it differs from the bank's."""

    def __init__(self) -> None:
        super().__init__()
        self.extract = chain_of_thought(Extract, "what the note adds to the question's case")
        self.compare = chain_of_thought(Compare, "one sentence")

    def forward(self, note: dict[str, str], question: Question) -> dspy.Prediction:
        implied = self.extract(note=note, question=question.question, options=question.options).implied_answer
        if not implied:
            return dspy.Prediction(implied_answer=None, has_error=None)
        same = self.compare(question=question.question, implied_answer=implied, right_answer=question.answer).same
        return dspy.Prediction(implied_answer=implied, has_error=not same)


class BankCorrector(BaseCorrector):
    """For notes written from exam questions. Any other note goes to a `Corrector`, as `decided_by` then says."""

    kind = "bank-corrector"

    def __init__(
        self, lm: dspy.BaseLM | None = None, bank: QuestionBank | None = None, paper_gate: bool = False
    ) -> None:
        super().__init__(lm, paper_gate)
        if bank is None:
            raise UsageError("The bank corrector needs its questions: --bank FILE, or bank=read_bank(FILE).")
        self.bank = bank
        self.detect = ExtractAndCompare()
        self.localize = dspy.Predict(LocalizeAnswer)
        self.correct = chain_of_thought(CorrectAnswer, "one sentence")
        self.fallback = Corrector()

    def proofread(self, note: Note) -> Correction:
        question = self.bank.match(note.text)
        found = question and self.detect(note=note.numbered, question=question)
        if not (question and found and (implied := found.implied_answer)):
            return self.fallback(note=note).correction
        reasoning = f"The note says: {implied}. The bank's key is: {question.answer}."
        if not found.has_error:
            return note.no_error(self.name, reasoning)
        sentence_id = self.localize(note=note.numbered, wrong_answer=implied).sentence_id
        fix = self.correct(sentence=sentence_at(note, sentence_id), wrong_answer=implied, right_answer=question.answer)
        return note.proposal(sentence_id, fix.corrected, self.name, reasoning)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"bank": self.bank.fingerprint}
