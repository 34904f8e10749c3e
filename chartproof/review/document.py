"""Puts the page's code and data into one HTML file that can reach no network, and that only its owner can read."""

import base64
import hashlib
import json
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from programs.errors import UsageError
from programs.private import open_private

_OPENING = "<!doctype html>\n<!-- A Chartproof review page. It holds patient text. -->\n"
_STYLES = ("base.css", "queue.css", "case.css", "charts.css", "narrow.css")
_SCRIPTS = ("base.js", "grades.js", "queue.js", "verdict.js", "correction.js", "charts.js", "main.js")
_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def check_destination(out: Path) -> None:
    """Refuses to replace anything but an earlier page."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The name of the page ends in .html, and {out.name} does not.")
    if out.is_file():
        with out.open("rb") as file:
            if file.read(len(_OPENING)) in (b"", _OPENING.encode()):
                return
    if out.exists():
        raise UsageError(f"{out} exists, and is not a Chartproof page. Choose another name, or delete it first.")


def write(out: Path, page: dict[str, Any], details: Iterable[str]) -> None:
    """Each case's `inert` details go in a comment, which a browser loads fastest, and are parsed when it is opened."""
    style, script = ("\n".join(map(_asset, names)) for names in (_STYLES, _SCRIPTS))
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    parts = {"page": inert(page), "policy": policy, "style": style, "script": script}
    before, after = (Template(half).substitute(parts) for half in _asset("page.html").split("$details"))
    out.parent.mkdir(parents=True, exist_ok=True)
    with open_private(out) as file:
        out.chmod(0o600)
        file.write(_OPENING + before)
        file.writelines(f"<!--{case}\n-->" for case in details)
        file.write(after)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def inert(value: Any) -> str:
    """JSON in ASCII and with no `<` or `>`, so that no text can end the element or comment that holds it."""
    return _JSON.encode(value).replace("<", "\\u003c").replace(">", "\\u003e")
