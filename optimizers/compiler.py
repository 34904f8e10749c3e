"""Compiles a program stage by stage, compares it with the uncompiled one on held-out rows, and saves it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import dspy

from data.journal import Journal
from data.options import Layout
from data.pool import in_order
from optimizers import metrics
from optimizers.estimate import estimate
from optimizers.holdout import divide
from optimizers.intervals import difference, intervals
from optimizers.options import OPTIMIZERS, CompileOptions
from optimizers.recipes import Recipe, recipe_for
from optimizers.search import Search
from optimizers.stages import Row, Stage
from programs import artifact
from programs.errors import RunStopped, UsageError, Waiting
from programs.models.factory import fingerprint
from programs.models.ledger import Ledger
from programs.models.prompted import Prompted
from programs.records import digest
from programs.validation.base import BaseValidator

_MOST_FAILURES = 0.5


def compile_program(
    program: Prompted,
    train: str | Path,
    out: str | Path,
    options: CompileOptions | None = None,
    *,
    val: str | Path | None = None,
    test: str | Path | None = None,
    layout: Layout | None = None,
    judge: BaseValidator | None = None,
    tell: Callable[[str], object] = lambda message: None,
) -> artifact.Manifest:
    """Compiles a copy of `program` on the program's own model into the folder `out`. Called again, it resumes.

    `judge` grades a perturber's outputs, and `tell` hears of the progress.
    """
    options, out, lm = options or CompileOptions(), Path(out).resolve(), program.model
    recipe = recipe_for(program, judge)
    options = _checked(options, recipe, program)
    journal_path = out.with_name(f"{out.name}.journal")
    _refuse_if_taken(out, resuming=journal_path.exists())
    files = {part: file for part, file in {"train": train, "val": val, "test": test}.items() if file}
    given = {part: recipe.read(file, layout or Layout()) for part, file in files.items()}
    if problem := next((row.item.problem for part in given.values() for row in part if row.item.problem), None):
        raise UsageError(problem.message)
    rows = divide(given, recipe, options.seed, needs_val=options.optimizer != "bootstrap")
    tell(f"Rows: {len(rows['train'])} to train, {len(rows['val'])} to choose by, {len(rows['test'])} held out.")
    concurrency = options.concurrency or program.concurrency
    compiled = program.deepcopy()
    searches = [_search(stage, compiled, rows, options, concurrency) for stage in recipe.stages]
    tell(str(estimate(searches, len(rows["test"]) * recipe.calls, lm)))

    out.parent.mkdir(parents=True, exist_ok=True)
    # Replies are keyed by their whole request, so the journal serves any compile on this model.
    with Journal(journal_path, digest("compile", fingerprint(lm))) as journal:
        ledger = Ledger(journal, options.max_calls)
        with dspy.context(lm=lm, ledger=ledger, trace=None):
            with _watching_failures(ledger):
                # DSPy's bootstrap makes one call at a time, and cannot wait for a batch. It finds these in the journal.
                _all_answered([score for search in searches for score in search.score(search.module, search.pool)])
            for search in searches:
                tell(f"Compiling {search.stage.name} with {search.optimizer}.")
                with _watching_failures(ledger):
                    best = search.run()
                for own, chosen in zip(search.module.predictors(), best.predictors(), strict=True):
                    own.signature, own.demos = chosen.signature, chosen.demos
            tell("Comparing on the held-out rows.")
            with _watching_failures(ledger):
                scores = _compare(program, compiled, rows["test"], recipe, options, concurrency)
        manifest = artifact.Manifest(
            program=program.kind,
            model=lm.model,
            method=", ".join(f"{search.stage.name}: {search.optimizer}" for search in searches),
            seed=options.seed,
            data_hashes={
                part: digest([[row.case_hash, str(row.label)] for row in part_rows])
                for part, part_rows in given.items()
            },
            scores=scores,
            instructions_may_hold_training_text=_instructions(compiled) != _instructions(program),
            source_hashes=artifact.source_hashes(row.item.origin for row in rows["train"] + rows["val"]),
        )
        artifact.save(compiled, out, manifest)
        tell(f"Made {ledger.calls:,} calls for {ledger.asked:,} answers, reusing replies. Unusable: {ledger.failed:,}.")
        journal.delete()
    return artifact.read_manifest(out)


def _checked(options: CompileOptions, recipe: Recipe, program: Prompted) -> CompileOptions:
    if options.metric and options.metric not in recipe.headlines:
        raise UsageError(f"The {program.kind} compiles on --metric {' or '.join(recipe.headlines)}.")
    if program.model.model.startswith("batch/") and options.optimizer != "bootstrap":
        raise UsageError(
            "A search needs each answer before its next call, so batch/ works with --optimizer bootstrap only."
        )
    optimizers = {options.optimizer or stage.optimizer for stage in recipe.stages}
    if not optimizers <= set(OPTIMIZERS):
        raise UsageError(f"The optimizers are: {', '.join(OPTIMIZERS)}.")
    if not options.demos and not optimizers <= {"mipro", "gepa"}:
        raise UsageError("Bootstrapping only adds demos, so it needs --demos 1 or more.")
    return replace(options, metric=options.metric or next(iter(recipe.headlines)))


def _refuse_if_taken(out: Path, resuming: bool) -> None:
    half_saved = {artifact.STATE, f"{artifact.MANIFEST}.part"} if resuming else set()
    if out.exists() and (not out.is_dir() or {path.name for path in out.iterdir()} - half_saved):
        raise UsageError(f"{out} exists and is not an empty folder. Choose another name, or delete it first.")


def _search(
    stage: Stage, program: Prompted, rows: dict[str, list[Row]], options: CompileOptions, concurrency: int
) -> Search:
    optimizer = options.optimizer or stage.optimizer
    train, val = ([case for row in rows[part] if (case := stage.example(row)) is not None] for part in ("train", "val"))
    if not train or (not val and optimizer != "bootstrap"):
        raise UsageError(
            f"The {stage.name} stage has no {'validation' if train else 'training'} row to use. "
            "The later stages need notes with an error, and the bank's stages need notes whose question is in it."
        )
    by_f1 = options.metric == "f1" and stage.positive is not None
    if by_f1 and stage.positive:
        val = metrics.balanced(val, [stage.positive(case) for case in val])
    return Search(
        stage,
        optimizer,
        stage.module(program),
        train,
        val,
        options.demos,
        options.candidates,
        by_f1,
        options.seed,
        concurrency,
    )


def _compare(
    before: Prompted, after: Prompted, rows: Sequence[Row], recipe: Recipe, options: CompileOptions, concurrency: int
) -> dict[str, Any]:
    jobs = [(program, row) for program in (before, after) for row in rows]
    outcomes = _all_answered([outcome for _, outcome in in_order(lambda job: recipe.outcome(*job), jobs, concurrency)])
    sides = {"uncompiled": outcomes[: len(rows)], "compiled": outcomes[len(rows) :]}
    statistics = {name: recipe.statistic(side, [row.label for row in rows]) for name, side in sides.items()}
    statistics["difference"] = difference(statistics["compiled"], statistics["uncompiled"])
    groups = recipe.relatives([row.item.origin for row in rows])
    return {
        "metric": recipe.headlines[str(options.metric)],
        "held_out_rows": len(rows),
        "unchecked": {name: sum(outcome.status == "unchecked" for outcome in side) for name, side in sides.items()},
        **{name: intervals(statistic, groups, options.seed) for name, statistic in statistics.items()},
    }


def _all_answered(outcomes: list[Any]) -> list[Any]:
    if waiting := sum(outcome is None for outcome in outcomes):
        raise Waiting.for_batch(waiting, Ledger.current().requests_files)
    return outcomes


@contextmanager
def _watching_failures(ledger: Ledger) -> Iterator[None]:
    """A program that answers `unchecked` to everything still compiles, so failures are counted at the model."""
    asked, failed = ledger.asked, ledger.failed
    yield
    asked, failed = ledger.asked - asked, ledger.failed - failed
    if failed > _MOST_FAILURES * asked:
        raise RunStopped(
            f"{failed:,} of {asked:,} calls gave no usable answer, so nothing was saved. The last cause: "
            f"{ledger.last_failure} The same command tries them again."
        )


def _instructions(program: Prompted) -> list[str]:
    return [predictor.signature.instructions for predictor in program.predictors()]
