"""The `chartproof` command."""

import click

from chartproof import correct, evaluate, validate
from finetune import train
from optimizers import compile


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="chartproof")
def main() -> None:
    """Proofread medical text that an AI wrote.

    Exit codes: 0 every case checked; 1 a case reached --fail-on; 2 bad usage or input; 3 some cases unchecked;
    4 the run did not finish.
    """


for module in (validate, correct, evaluate, compile, train):
    main.add_command(module.command, module.__name__.rpartition(".")[2])
