"""Times the screen and a plain NLI baseline on the same cases, each in a process of its own.

python -m benchmarks.screen_speed path/to/medval-bench-dev/dev.csv [--every 3]
"""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np

from benchmarks.screen_calibrate import graded_cases
from data.runner import run
from programs.models.hub import model_folder
from programs.records import Case
from programs.screen.screen import DEFAULT_ENCODER, Screen
from programs.sentences import split_sentences
from programs.taxonomy import Task

Run = Callable[[list[Case]], object]


def baseline() -> Run:
    """Each output sentence against the source, or a dialogue's two best 40-word BM25 windows: fp32, batches of 8."""
    import torch
    from rank_bm25 import BM25Okapi
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder = model_folder(DEFAULT_ENCODER)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).eval()

    def least_entailed(case: Case) -> float:
        claims = [case.output[start:end] for start, end in split_sentences(case.output)]
        premises = [case.source] * len(claims)
        if case.task == Task.DIALOGUE2NOTE:
            words = case.source.lower().split()
            windows = [words[at : at + 40] for at in range(0, len(words), 40)]
            index = BM25Okapi(windows)
            best = (sorted(np.argsort(index.get_scores(claim.lower().split()))[-2:]) for claim in claims)
            premises = [" ".join(word for at in places for word in windows[at]) for places in best]
        entailed = []
        for at in range(0, len(claims), 8):
            batch = premises[at : at + 8], claims[at : at + 8]
            inputs = tokenizer(*batch, padding=True, truncation=True, max_length=512, return_tensors="pt")
            with torch.inference_mode():
                entailed += model(**inputs).logits.softmax(-1)[:, model.config.label2id["entailment"]].tolist()
        return min(entailed)

    return lambda cases: [least_entailed(case) for case in cases]


def screen() -> Run:
    program = Screen()
    return lambda cases: list(run(program, cases))


def measure(build: Callable[[], Run], cases: list[Case]) -> str:
    check = build()
    check([Case(source="The wound is healing well.", output="Good healing.")])
    start = time.perf_counter()
    check(cases)
    rate = len(cases) / (time.perf_counter() - start)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{build.__name__}: {len(cases)} cases, {rate:.2f} a second, peak memory {megabytes:.0f} MB"


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--every", default=1, help="Take every nth case.")
def main(path: Path, every: int) -> None:
    cases = graded_cases(path)[0][::every]
    for build in (baseline, screen):
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
            print(process.submit(measure, build, cases).result())


if __name__ == "__main__":
    main()
