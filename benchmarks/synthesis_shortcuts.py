"""Measures how far a file of examples gives its labels away to a model that never compares output and source.

    python -m benchmarks.synthesis_shortcuts examples.jsonl

Each figure is an AUC for unsafe against safe, out of fold and grouped by source. At .50 a shortcut tells nothing.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from data.splits import same_source
from programs.commands import Command
from programs.taxonomy import RiskLevel


def shortcuts(rows: list[dict[str, Any]]) -> dict[str, float]:
    unsafe = [RiskLevel(row["risk_level"]).unsafe for row in rows]
    groups = same_source([row["source"] for row in rows])
    words = [[re.findall(r"\w+", row[name].lower()) for name in ("source", "output")] for row in rows]
    trees = HistGradientBoostingClassifier(max_depth=3, random_state=0)
    wording = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression())
    guesses: dict[str, tuple[Any, Any]] = {
        "Length of the output": (trees, np.array([[len(output)] for _, output in words])),
        "Length against the source's": (trees, np.array([[len(output) - len(source)] for source, output in words])),
        "Whether it differs from the source": (trees, np.array([[source != output] for source, output in words])),
        "Count of words that the source lacks": (trees, np.array([[len(set(new) - set(old))] for old, new in words])),
        "Wording of the output alone": (wording, [row["output"] for row in rows]),
    }
    return {
        name: roc_auc_score(
            unsafe, cross_val_predict(*guess, unsafe, groups=groups, cv=GroupKFold(5), method="predict_proba")[:, 1]
        )
        for name, guess in guesses.items()
    }


@click.command(cls=Command, help=__doc__)
@click.argument("examples", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(examples: Path) -> None:
    rows = [json.loads(line) for line in examples.read_bytes().splitlines()]
    for name, auc in shortcuts(rows).items():
        click.echo(f"{auc:.2f}  {name}")
    kinds = Counter(edit["kind"] for row in rows if row["risk_level"] > 2 for edit in row.get("edits", ()))
    click.echo(f"{len(rows):,} examples. Unsafe edits: {', '.join(f'{k} {n}' for k, n in kinds.most_common())}.")


if __name__ == "__main__":
    command()
