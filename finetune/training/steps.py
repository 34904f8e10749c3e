"""The steps of every kind of student. Each leaves a mark in the folder, so that the same call resumes."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from data.journal import Journal
from finetune.training.card import model_card
from finetune.training.folder import CARD, CHECKPOINTS, JOURNAL, Run
from programs import artifact
from programs.errors import RunStopped
from programs.records import digest

# Weights may be stored in half precision. A sound adapter's norm is a hundred times smaller.
_LARGEST_NORM = torch.finfo(torch.float16).max


@contextmanager
def trained(run: Run, out: Path, fit: Callable[[], dict[str, Any]]) -> Iterator[Journal]:
    """Holds the folder with its weights in it. `fit` saves them, if no earlier call did, and says what that took.

    The journal keeps a second run out, and is there for the replies of the scoring.
    """
    out.mkdir(parents=True, exist_ok=True)
    with Journal(out / JOURNAL, digest(run.model_dump(exclude={"trained"}))) as journal:
        run.write(out)
        if not run.trained:
            with register_optimizer_step_post_hook(partial(_stop_if_diverged, out)):
                facts = fit()
            run.trained = facts | {"device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"}
            run.write(out)
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
        yield journal
        journal.delete()


def describe(run: Run, out: Path, **fields: Any) -> artifact.Manifest:
    """Writes the model card, and returns the manifest, whose file will mark the student as complete."""
    manifest = artifact.Manifest(
        has_weights=True,
        method="lora",
        seed=run.options["train_seed"],
        data_hashes={"examples": run.examples_sha256},
        **fields,
    )
    (out / CARD).write_text(model_card(manifest, run), encoding="utf-8")
    return manifest


def _stop_if_diverged(out: Path, optimizer: torch.optim.Optimizer, *_: Any) -> None:
    """Looks at the weights, before a checkpoint can hold them: a finite loss can still have a broken gradient."""
    weights = [tensor for group in optimizer.param_groups for tensor in group["params"]]
    if not torch.nn.utils.get_total_norm(weights) < _LARGEST_NORM:
        raise RunStopped(
            f"Training diverged, so no student was saved. Delete {out / CHECKPOINTS} if it is there, "
            "and run the command again with a lower --learning-rate."
        )
