"""The model card, and the table of scores that it shares with the terminal."""

from typing import Any

from finetune.training.advice import objection
from finetune.training.folder import MERGED, Run
from optimizers.intervals import shown
from programs.artifact import Manifest

_METRICS = {
    "auc": "AUC, unsafe against safe",
    "binary_f1": "Binary F1",
    "macro_f1": "Macro F1 over the levels",
    "matching": "Replies that match the example",
    "readable": "Readable replies",
}
_COLUMNS = {"baseline": "Always unsafe", "before": "Before training", "after": "After training", "gain": "Gain"}


def score_table(scores: dict[str, Any]) -> str:
    """Markdown that also reads well as plain text."""
    columns = [name for name in _COLUMNS if name in scores]
    rows = [[f"{scores['held_out']} held-out examples", *(_COLUMNS[name] for name in columns)]]
    for metric, title in _METRICS.items():
        if metric in scores["after"]:
            rows.append([title, *(shown(scores[name][metric]) if metric in scores[name] else "-" for name in columns)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def model_card(manifest: Manifest, run: Run) -> str:
    validator, encoder = manifest.program != "corrector", manifest.program == "screen"
    job = "grades the risk in AI-written medical text" if validator else "finds and corrects errors in clinical notes"
    facts = (run.trained or {}) | run.options | {"examples_sha256": run.examples_sha256}
    settings = "\n".join(f"| {name.replace('_', ' ')} | {value} |" for name, value in facts.items())
    before = "The untrained model is read from the same logits, those of the level's token. " if validator else ""
    prompt = "" if encoder else ", and it expects the prompt in `program.json`"
    merge = f"\n`--merge` writes the same model as plain weights to `{MERGED}/`, for vLLM or llama.cpp.\n"
    usage = f"```\nchartproof {'validate' if validator else 'correct'} FILE --program THIS_FOLDER\n```"
    advice = f"**{against}**" if (against := objection(manifest.scores)) else usage
    return f"""\
---
tags: [chartproof, lora, medical]
pipeline_tag: {"token-classification" if encoder else "text-generation"}
---

# Chartproof {"validator" if validator else "corrector"} on {manifest.model}

`{manifest.model}` with a LoRA adapter that {job}. Chartproof {manifest.chartproof} trained it{prompt}.

{advice}
{"" if encoder else merge}
## Scores

{score_table(manifest.scores)}

No held-out source was trained on. The 95% intervals resample sources. {"" if encoder else before}\
An unreadable reply counts against the model.

## Limits

- The scores measure agreement with the labels of the training file. They are no measure of agreement with \
clinicians: run `chartproof evaluate` on your own labelled cases before you rely on it.
- It proofreads for a reviewing clinician. A case that it does not flag can still be wrong.
- Weights can memorise their training text. Guard this folder as you guard that text.
- The base model's licence applies.

## Training

| Setting | Value |
| --- | --- |
{settings}
"""
