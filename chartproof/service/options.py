"""The command-line options that say where the service listens and how much it takes on."""

from dataclasses import dataclass
from pathlib import Path

import click

from programs.commands import option_group
from programs.errors import UsageError

TOKEN = "CHARTPROOF_TOKEN"
QUEUE = 64
MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Listening:
    host: str
    port: int
    tls_cert: Path | None
    tls_key: Path | None
    queue: int
    max_bytes: int

    def __post_init__(self) -> None:
        if self.tls_key and not self.tls_cert:
            raise UsageError("--tls-key needs --tls-cert.")


_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

listening_options = option_group(
    "listening",
    Listening,
    click.option("--host", default="127.0.0.1", show_default=True, help=f"Any but loopback needs a token in ${TOKEN}."),
    click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes a free one."),
    click.option("--tls-cert", type=_FILE, help="A PEM certificate, to serve HTTPS."),
    click.option("--tls-key", type=_FILE, help="Its key, if that is a file of its own."),
    click.option(
        "--queue",
        type=click.IntRange(0),
        default=QUEUE,
        show_default=True,
        help="Requests that may wait for their turn. Any more get 429.",
    ),
    click.option(
        "--max-bytes", type=click.IntRange(1), default=MAX_BYTES, show_default=True, help="The largest request body."
    ),
)
