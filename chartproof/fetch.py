"""`chartproof fetch`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from programs.commands import Command
from programs.errors import UsageError

if TYPE_CHECKING:
    from programs.models.shelf import Entry


def fetch(
    folder: str | Path, models: Iterable[str] = (), programs: Iterable[str | Path] = (), *, screen: bool = True
) -> dict[str, "Entry"]:
    """Adds to a model directory the screen's models, `models`, and the base model of each student in `programs`."""
    from programs.artifact import read_manifest
    from programs.models.hub import model_files, snapshot
    from programs.models.local.files import adapter_base
    from programs.models.shelf import Shelf
    from programs.screen.screen import HUB_MODELS

    names = [*(HUB_MODELS if screen else ()), *(name.removeprefix("hf/") for name in models)]
    for program in programs:
        # A merged student is a whole model, and a compiled program holds none.
        if (manifest := read_manifest(program)).has_weights and (base := adapter_base(Path(program))):
            names += manifest.model, base
        elif manifest.program == "screen":
            names.append(manifest.model)
    if not names:
        raise UsageError("There is nothing to fetch. Name a --model, or leave out --no-screen.")
    shelf, added = Shelf(Path(folder)), {}
    while names:
        if (name := names.pop(0)) in added:
            continue
        local = Path(name).expanduser().is_dir()
        source = Path(name).expanduser() if local else snapshot(name)
        if not any(source.glob("*.safetensors")):
            raise UsageError(f"{name} has no safetensors weights, and Chartproof loads no other kind.")
        added[name] = shelf.add(name, model_files(source), None if local else source.name)
        names += filter(None, [adapter_base(source)])
    return added


@click.command("fetch", cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--model", "models", metavar="NAME", multiple=True, help="A further hub model or encoder, as ID or ID@COMMIT."
)
@click.option(
    "--program", "programs", type=click.Path(path_type=Path), multiple=True, help="A student, for its base model."
)
@click.option("--no-screen", is_flag=True, help="Leave out the screen's models.")
@click.option("--check", is_flag=True, help="Fetch nothing, and compare what DIR holds with its checksums.")
def command(folder: Path, models: tuple[str, ...], programs: tuple[Path, ...], no_screen: bool, check: bool) -> None:
    """Gather models in DIR, for a machine with no network to use with --model-dir.

    --model and --program can be repeated, and a later call adds to the folder.
    """
    from programs.models.shelf import Shelf

    if check and (models or programs or no_screen):
        raise UsageError("--check looks at all that the folder holds, and goes with no other option.")
    shelf = Shelf(folder)
    for name, entry in (shelf.entries() if check else fetch(folder, models, programs, screen=not no_screen)).items():
        size = sum(path.stat().st_size for path in shelf.folder(name).iterdir())
        click.echo(f"{name}  {entry.revision or 'from a folder'}  {size / 1e6:,.0f} MB  checksums match")
