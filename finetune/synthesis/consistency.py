"""How far generator and validator agree."""

from programs.taxonomy import RiskLevel

TAU = 0.9
_ROUNDING = 1e-9


def consistency(intended: float, clean: float, corrupt: float) -> float:
    """Agreement of generator and validator, from 0 to 1 (MedVAL, Algorithm 1). The arguments are degradations δ."""
    absolute = clean**2 + (corrupt - intended) ** 2
    relative = (corrupt - clean - intended) ** 2
    return 1 - (absolute + relative) / 6


def reaches(score: float, tau: float) -> bool:
    """Thirds are not exact in binary, so perfect agreement can fall a hair short of 1."""
    return score >= tau - _ROUNDING


def agree_on_safety(intended: RiskLevel, clean: RiskLevel, corrupt: RiskLevel) -> bool:
    """The score alone lets some pairs cross the safety line, such as level 2 intended and 3 judged."""
    return not clean.unsafe and corrupt.unsafe == intended.unsafe
