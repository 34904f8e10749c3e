"""What every command shares: the exit codes, how a failure reaches the user, and groups of options."""

import functools
import sys
from collections.abc import Callable
from dataclasses import fields
from enum import IntEnum
from typing import Any

import click

from programs.errors import RunStopped, UsageError, crash_report

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Exit(IntEnum):
    """A command's exit code is the highest that applies."""

    OK = 0
    FLAGGED = 1
    USAGE = 2
    UNCHECKED = 3
    UNFINISHED = 4


class Command(click.Command):
    """A command that exits with the code that its function returns, and never prints patient text on failure."""

    def get_short_help_str(self, limit: int = 45) -> str:
        """The whole first sentence, which the list of commands wraps."""
        return super().get_short_help_str(sys.maxsize)

    def invoke(self, ctx: click.Context) -> None:
        try:
            code = super().invoke(ctx) or Exit.OK
        except click.ClickException:
            raise
        except UsageError as error:
            code = _ended(str(error), Exit.USAGE)
        except RunStopped as error:
            code = _ended(str(error), Exit.UNFINISHED)
        except KeyboardInterrupt:
            code = _ended("Interrupted. The same command goes on from here.", Exit.UNFINISHED)
        except OSError as error:
            code = _ended(f"{error.filename or 'Stopped'}: {error.strerror or type(error).__name__}.", Exit.UNFINISHED)
        except Exception as error:
            code = _ended(crash_report(error), Exit.UNFINISHED)  # Python's own exit code, 1, would read as a finding.
        ctx.exit(int(code))


def tell(message: object) -> None:
    """Says something to the user, and keeps it out of a pipe's records."""
    click.echo(message, err=True)


def _ended(message: str, code: Exit) -> Exit:
    tell(message)
    return code


def option_group(name: str, group: type, *options: Decorator) -> Decorator:
    """Adds options to a command, whose function receives them as one dataclass under `name`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def gather(**values: Any) -> Any:
            given = {field.name: values.pop(field.name) for field in fields(group) if field.name in values}
            return function(**values, **{name: group(**given)})

        command: Callable[..., Any] = gather
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
