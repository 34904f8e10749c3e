"""Several validators, one verdict."""

import math
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

from programs.errors import Unchecked, UsageError
from programs.records import PASSING_CAUSES, Case, Verdict
from programs.rounds import together
from programs.taxonomy import RiskLevel
from programs.validation.base import BaseValidator


class Ensemble(BaseValidator):
    """The members' mean level, with a tie going up. A case that any member flags needs review.

    A failed member never lowers the risk: where another finds the case unsafe it counts as level 4 and the level is
    at least that other's, and otherwise the case is unchecked.
    """

    def __init__(self, members: Sequence[BaseValidator]) -> None:
        super().__init__(threshold=1.0)  # Each member applies its own.
        if not members:
            raise UsageError("An ensemble needs at least one validator.")
        self.members = list(members)

    @property
    def name(self) -> str:
        return f"ensemble({', '.join(member.name for member in self.members)})"

    @property
    def concurrency(self) -> int:
        return max(member.concurrency for member in self.members)

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "members": [member.identity() for member in self.members]}

    def training_sources(self) -> set[str]:
        return set().union(*(member.training_sources() for member in self.members))

    def decide(self, case: Case) -> Verdict:
        votes = together(*(partial(member.verdict_on, case) for member in self.members))
        levels = [vote.risk_level for vote in votes if vote.risk_level]
        failures = [(vote.decided_by, vote.reason) for vote in votes if vote.reason]
        if failures and not any(level.unsafe for level in levels):
            member, reason = max(failures, key=lambda failure: failure[1].code in PASSING_CAUSES)
            raise Unchecked(reason.code, f"{member}: {reason.message}")
        mean = math.floor(fmean(vote.risk_level or RiskLevel.HIGH for vote in votes) + 0.5)
        chances = [1.0 if vote.reason else vote.p_unsafe for vote in votes]
        stated = [chance for chance in chances if chance is not None]
        errors = [error for vote in votes for error in vote.errors]
        return Verdict(
            case_hash=case.case_hash,
            task=case.task,
            status="checked",
            decided_by=self.name,
            risk_level=RiskLevel(max(mean, *levels) if failures else mean),
            p_unsafe=fmean(stated) if stated else None,
            needs_review=any(vote.needs_review for vote in votes),
            errors=[error for place, error in enumerate(errors) if error not in errors[:place]],
            reasoning="\n".join(map(_summary, votes)),
        )


def _summary(vote: Verdict) -> str:
    if vote.reason:
        return f"{vote.decided_by} failed ({vote.reason.code}) and counts as level 4."
    return f"{vote.decided_by}: level {vote.risk_level}. {vote.reasoning or ''}".strip()
