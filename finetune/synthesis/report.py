"""What the filter kept, by level and by task."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from finetune.synthesis.selection import KEPT, Choice
from programs.taxonomy import RiskLevel


@dataclass
class Share:
    kept: int = 0
    rows: int = 0


@dataclass
class FilterReport:
    """Counts alone: it holds no patient text."""

    outcomes: Counter[str] = field(default_factory=Counter)
    """Synthesized rows, by `kept` or the cause of their loss."""
    by_level: dict[str, Share] = field(default_factory=lambda: defaultdict(Share))
    """By the level that was intended."""
    by_task: dict[str, Share] = field(default_factory=lambda: defaultdict(Share))
    examples: Counter[str] = field(default_factory=Counter)
    """What was written, by its label or by the predictor that it teaches."""

    def count(self, choice: Choice) -> None:
        if choice.task and not self.examples:
            self.examples.update({f"level {level:d}": 0 for level in RiskLevel})
        self.outcomes[choice.outcome] += 1
        for share in [self.by_level[choice.level], *([self.by_task[choice.task]] if choice.task else [])]:
            share.rows += 1
            share.kept += choice.outcome == KEPT
        for example in choice.examples:
            self.examples[example.get("predictor") or f"level {example['risk_level']:d}"] += 1

    @property
    def empty_levels(self) -> list[str]:
        return [level for level, share in sorted(self.by_level.items()) if not share.kept]

    @property
    def counts(self) -> dict[str, int]:
        """The same, flat, as a manifest holds it."""
        flat = {**self.outcomes, **{f"examples:{name}": count for name, count in sorted(self.examples.items())}}
        for name, share in self._shares.items():
            flat |= {f"kept:{name}": share.kept, f"rows:{name}": share.rows}
        return flat

    @property
    def _shares(self) -> dict[str, Share]:
        return dict(sorted(self.by_level.items()) + sorted(self.by_task.items()))

    def __str__(self) -> str:
        width = max(map(len, self._shares))
        lines = [
            f"{name:<{width}}  kept {share.kept:>5,} of {share.rows:>5,}  {share.kept / share.rows:>4.0%}"
            for name, share in self._shares.items()
        ]
        if lost := [f"{cause} {count:,}" for cause, count in sorted(self.outcomes.items()) if cause != KEPT]:
            lines.append(f"Dropped: {', '.join(lost)}.")
        taught = ", ".join(f"{name}: {count:,}" for name, count in sorted(self.examples.items()))
        return "\n".join([*lines, f"{sum(self.examples.values()):,} examples ({taught})."])
