"""What the runner needs to know about any program."""

from typing import TYPE_CHECKING, Any, ClassVar

import dspy

from programs.records import Item, Reason, Result

if TYPE_CHECKING:
    from programs.artifact import Manifest


class Program(dspy.Module):
    """A DSPy module whose prediction carries one result record."""

    result_field: ClassVar[str]
    """The prediction's field that holds the record."""
    result_type: ClassVar[type[Result]]
    manifest: "Manifest | None" = None
    """Set on a program that was loaded from an artifact."""

    @property
    def name(self) -> str:
        """The program and its model, as a result's `decided_by` gives them."""
        raise NotImplementedError

    @property
    def concurrency(self) -> int:
        """How many cases to run at once unless the user says otherwise."""
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        """Everything that shapes the results, as JSON with no patient text. A run resumes only if it is unchanged."""
        return {"name": self.name}

    def result_for(self, item: Item) -> Result:
        """The result for one case or note, with its id and the columns that it carries."""
        self.result_type.check_kept(item.kept)
        result = self.unchecked(item, item.problem) if item.problem else self(**item.inputs())[self.result_field]
        return result.model_copy(update={"id": item.id, **item.kept})

    def unchecked(self, item: Item, reason: Reason) -> Result:
        """This program's record for a row that it cannot check."""
        return item.unchecked(reason, self.name)

    def training_sources(self) -> set[str]:
        """Hashes of the sources that it learned from."""
        return set(self.manifest.source_hashes if self.manifest else ())
