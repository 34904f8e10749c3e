"""What the filter kept, by level and by task."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from finetune.synthesis.selection import KEPT, Choice
from programs.records import Record
from programs.taxonomy import RiskLevel


class Share(Record):
    kept: int = 0
    rows: int = 0


class FilterReport(Record):
    """Counts alone: it holds no patient text."""

    outcomes: dict[str, int]
    """Synthesized rows, by `kept` or the cause of their loss."""
    by_level: dict[str, Share]
    """By the level that was intended."""
    by_task: dict[str, Share]
    examples: dict[str, int]
    """What was written, by its label or by the predictor that it teaches."""

    @classmethod
    def of(cls, choices: Sequence[Choice]) -> Self:
        examples = [example for choice in choices for example in choice.examples]
        taught = Counter(each.get("predictor") or f"level {each['risk_level']:d}" for each in examples)
        if any(choice.task for choice in choices):
            taught.update({f"level {level.value}": 0 for level in RiskLevel})
        return cls(
            outcomes=Counter(choice.outcome for choice in choices),
            by_level=_shares((choice.level, choice) for choice in choices),
            by_task=_shares((choice.task, choice) for choice in choices if choice.task),
            examples=dict(sorted(taught.items())),
        )

    @property
    def empty_levels(self) -> list[str]:
        return [level for level, share in self.by_level.items() if not share.kept]

    @property
    def counts(self) -> dict[str, int]:
        """The same, flat, as a manifest holds it."""
        flat = self.outcomes | {f"examples:{name}": count for name, count in self.examples.items()}
        for name, share in (self.by_level | self.by_task).items():
            flat |= {f"kept:{name}": share.kept, f"rows:{name}": share.rows}
        return flat

    def __str__(self) -> str:
        shares = self.by_level | self.by_task
        width = max(map(len, shares))
        lines = [
            f"{name:<{width}}  kept {share.kept:>5,} of {share.rows:>5,}  {share.kept / share.rows:>4.0%}"
            for name, share in shares.items()
        ]
        if lost := [f"{cause} {count:,}" for cause, count in sorted(self.outcomes.items()) if cause != KEPT]:
            lines.append(f"Dropped: {', '.join(lost)}.")
        taught = ", ".join(f"{name}: {count:,}" for name, count in self.examples.items())
        return "\n".join([*lines, f"{sum(self.examples.values()):,} examples ({taught})."])


def _shares(named: Iterable[tuple[str, Choice]]) -> dict[str, Share]:
    shares: dict[str, Share] = {}
    for name, choice in named:
        share = shares.setdefault(name, Share())
        share.rows += 1
        share.kept += choice.outcome == KEPT
    return dict(sorted(shares.items()))
