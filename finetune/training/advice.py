"""Whether a student's held-out scores speak for using it."""

from typing import Any

_FEWEST = 20
"""Held-out examples, safe and unsafe each. A bootstrap of fewer can look certain of anything."""
_READABLE = 0.9


def objection(scores: dict[str, Any]) -> str | None:
    """Why not to use the student, if there is a reason."""
    after, readable = scores["after"], scores["after"].get("readable", {"value": 1})["value"]
    if readable < _READABLE:
        why = f"It does not work: {1 - readable:.0%} of its held-out replies cannot be read."
    elif shortage := _shortage(scores):
        why = f"Too few examples were held out to tell if it works, whatever the intervals say: {shortage}."
    elif "auc" in after and after["auc"]["low"] <= 0.5:
        why = "It does not work: its AUC is not clearly above chance."
    elif "auc" in after and after["binary_f1"]["value"] <= scores["baseline"]["binary_f1"]["value"]:
        why = "It does not work: its levels are no better than calling every case unsafe."
    elif "gain" in scores and scores["gain"]["auc" if "auc" in after else "matching"]["low"] <= 0:
        why = "Training did not help: it is not clearly better than before."
    else:
        return None
    return f"Do not use this student. {why} Train on more examples, in another folder."


def _shortage(scores: dict[str, Any]) -> str | None:
    count = scores["held_out"]
    if "baseline" not in scores:
        return f"{count}, where it takes {2 * _FEWEST}" if count < 2 * _FEWEST else None
    unsafe = round(count * scores["baseline"]["accuracy"]["value"])  # The baseline is right on just those.
    if min(unsafe, count - unsafe) < _FEWEST:
        return f"{count - unsafe} safe and {unsafe} unsafe, where it takes {_FEWEST} of each"
    return None
