"""The student's folder, which may also hold the earlier stages' files: whose it is, and how far its run has come."""

from pathlib import Path
from typing import Any, Self

import pydantic

from programs.artifact import MANIFEST, STATE
from programs.errors import UsageError
from programs.records import Record

RUN = "training.json"
JOURNAL = "training.journal"
CHECKPOINTS = "checkpoints"
MERGED = "merged"
CARD = "README.md"
_WRITTEN = MANIFEST, STATE, CHECKPOINTS, MERGED, CARD, "adapter_*", "tokenizer*", "chat_template*", "config.json"
_WRITTEN_FOR_AN_ENCODER = "student.json", "student.safetensors", "calibration.json"


class Run(Record):
    """What a training run depends on, and what it did. It holds no text of the examples."""

    student: str
    examples_sha256: str
    options: dict[str, Any]
    trained: dict[str, Any] | None = None
    """Counts and hardware, once the adapter is saved."""

    def resumed(self, out: Path) -> Self:
        """This run as far as `out` holds it. Refuses a folder in which it would overwrite anything else."""
        way_out = "Choose another folder, or delete that one first."
        written = (*_WRITTEN, *(_WRITTEN_FOR_AN_ENCODER if self.options.get("student_kind") else ()))
        in_the_way = [path.name for name in written for path in out.glob(name)]
        if not (out / RUN).exists():
            if in_the_way:
                raise UsageError(f"{out} holds {in_the_way[0]}, which training would overwrite. {way_out}")
            return self
        try:
            earlier = self.model_validate_json((out / RUN).read_bytes())
        except pydantic.ValidationError:
            raise UsageError(f"{out / RUN} is not the record of a Chartproof training run. {way_out}") from None
        pairs: dict[str, tuple[Any, Any]] = {"the student": (earlier.student, self.student)}
        pairs["the examples"] = earlier.examples_sha256, self.examples_sha256
        pairs |= {f"--{name.replace('_', '-')}": (earlier.options.get(name), now) for name, now in self.options.items()}
        if not (differing := [name for name, (then, now) in pairs.items() if then != now]):
            return earlier
        # A run that stopped before its first checkpoint, as for want of memory, leaves nothing to protect.
        if set(in_the_way) - {CHECKPOINTS} or any(out.glob(f"{CHECKPOINTS}/*")):
            raise UsageError(f"{out} holds a training run that differs in {', '.join(differing)}. {way_out}")
        return self

    def write(self, out: Path) -> None:
        self.write_json(out / RUN)
