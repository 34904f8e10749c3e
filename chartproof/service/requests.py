"""What a client sends, and what it is told when that is wrong."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field

from programs.correction.records import Note
from programs.records import Case, Record
from programs.taxonomy import Task


def _whole_characters(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no tokenizer reads and no reply can carry."""
    try:
        text.encode()
    except UnicodeError:
        raise ValueError("not valid Unicode") from None
    return text


Text = Annotated[str, AfterValidator(_whole_characters)]


class _Request(Record):
    # A mistyped `task` or `instruction` must not pass as the default.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: Text | None = Field(default=None, description="Comes back in the reply.")


class CaseRequest(_Request):
    source: Text = Field(description="What the AI was given.")
    output: Text = Field(description="What the AI wrote.")
    task: Task = Task.GENERAL
    instruction: Text | None = Field(default=None, description="Your own wording of the task. Needs a language model.")

    def item(self) -> Case:
        return Case(**dict(self))


class NoteRequest(_Request):
    note: Text = Field(description="The note, as plain text.")

    def item(self) -> Note:
        return Note.of(self.note, id=self.id)


class Refusal(Record):
    """Why there is no result. It never quotes the request."""

    detail: str


def complaint(errors: Iterable[Mapping[str, Any]]) -> str:
    """Words validation errors from our own names alone: their input, message and location can all quote the text."""
    known = CaseRequest.model_fields | NoteRequest.model_fields
    faults = []
    for error in errors:
        name = next((part for part in error["loc"] if part in known), None)
        if error["type"] == "extra_forbidden":
            faults.append(
                f"The body has an unknown field. /validate takes {', '.join(CaseRequest.model_fields)}; "
                f"/correct takes {', '.join(NoteRequest.model_fields)}."
            )
        elif name is None:
            faults.append("The body must be one JSON object, sent as application/json.")
        elif error["type"] == "missing":
            faults.append(f"The field {name} is missing.")
        else:
            faults.append(f"The field {name} must be {'one of ' + ', '.join(Task) if name == 'task' else 'a text'}.")
    return " ".join(dict.fromkeys(faults))
