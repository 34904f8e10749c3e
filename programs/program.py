"""What the runner needs to know about any program."""

from typing import Any, ClassVar

import dspy


class Program(dspy.Module):
    """A DSPy module whose prediction carries one result record."""

    result_field: ClassVar[str]
    """The prediction's field that holds the record."""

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
