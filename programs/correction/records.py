"""The records of correction."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from programs.records import Item, Reason, Result, digest
from programs.sentences import split_sentences

NO_SENTENCE = -1


class Note(Item):
    """A clinical note as numbered sentences."""

    sentences: dict[int, str] = Field(repr=False)

    @classmethod
    def of(cls, text: str, **fields: Any) -> Self:
        """A plain note, with its sentences numbered from 0."""
        return cls(sentences=dict(enumerate(text[start:end] for start, end in split_sentences(text))), **fields)

    @property
    def text(self) -> str:
        return " ".join(self.sentences.values())

    @property
    def numbered(self) -> dict[str, str]:
        """The note as a model sees it. Numbers are keys, so nothing in a sentence can pass for one."""
        return {str(number): sentence for number, sentence in self.sentences.items()}

    @property
    def case_hash(self) -> str:
        return digest(self.numbered)

    @property
    def origin(self) -> str:
        return self.text

    def inputs(self) -> dict[str, Any]:
        return {"note": self}

    def unchecked(self, reason: Reason, decided_by: str) -> "Correction":
        return Correction(case_hash=self.case_hash, status="unchecked", decided_by=decided_by, reason=reason)

    def no_error(self, decided_by: str, reasoning: str | None = None) -> "Correction":
        return Correction(
            case_hash=self.case_hash,
            status="checked",
            decided_by=decided_by,
            error_flag=0,
            sentence_id=NO_SENTENCE,
            reasoning=reasoning or None,
        )

    def proposal(self, sentence_id: int, fix: str, decided_by: str, reasoning: str | None = None) -> "Correction":
        return Correction(
            case_hash=self.case_hash,
            status="checked",
            decided_by=decided_by,
            error_flag=1,
            sentence_id=sentence_id,
            original_sentence=self.sentences.get(sentence_id),
            corrected_sentence=fix,
            reasoning=reasoning or None,
        )


class Correction(Result):
    """What was found in one note. The note itself is never changed."""

    error_flag: Literal[0, 1] | None = None
    """Null when unchecked."""
    sentence_id: int | None = None
    """-1 for none; null when unchecked."""
    original_sentence: str | None = None
    corrected_sentence: str | None = None
    """A proposal; null for none."""
    reasoning: str | None = None

    @field_validator("error_flag", mode="before")
    @classmethod
    def _from_csv(cls, flag: Any) -> Any:
        return int(flag) if flag in ("0", "1") else flag

    @property
    def lacks_fix(self) -> bool:
        """Whether a sentence is flagged, and its proposal changes nothing."""
        old, new = self.original_sentence or "", self.corrected_sentence or ""
        return self.error_flag == 1 and old.split() == new.split()

    def tallies(self) -> list[str]:
        finding = {0: ["not_flagged"], 1: ["flagged"], None: []}[self.error_flag]
        return super().tallies() + finding + ["no_fix"] * self.lacks_fix

    @model_validator(mode="after")
    def _fails_closed(self) -> Self:
        if (self.status == "unchecked") != (self.error_flag is None):
            raise ValueError("a correction has an error flag if, and only if, it is checked")
        return self
