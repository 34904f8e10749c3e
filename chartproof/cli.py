"""The `chartproof` command."""

import click

from chartproof.calibrate import command as calibrate
from chartproof.correct import command as correct
from chartproof.evaluate import command as evaluate
from chartproof.fetch import command as fetch
from chartproof.report import command as report
from chartproof.serve import command as serve
from chartproof.validate import command as validate
from finetune.distill import command as distill
from finetune.filter import command as filter
from finetune.synthesize import command as synthesize
from finetune.train import command as train
from optimizers.compile import command as compile


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="chartproof")
def main() -> None:
    """Proofread medical text that an AI wrote.

    Exit codes: 0 every case checked; 1 a case reached --fail-on; 2 bad usage or input; 3 some cases unchecked;
    4 the run did not finish.
    """


_CHECKING = validate, correct, report, evaluate, calibrate, serve, fetch
_TRAINING = compile, distill, synthesize, filter, train
for command in (*_CHECKING, *_TRAINING):
    main.add_command(command)
