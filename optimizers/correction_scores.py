"""Scores corrections by the rules of the MEDIQA-CORR shared task."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from data.note_labels import Truth
from optimizers.intervals import Array, Statistic, intervals, mean, of_share, ratio
from programs.correction.records import Correction
from programs.correction.rouge import rouge
from programs.errors import require_extra

Similarity = Callable[[list[str], list[str]], Sequence[float]]
"""From the true sentences and the proposed ones to a score of each pair, from 0 to 1."""

ROUGE: dict[str, Similarity] = {
    "rouge_1": lambda true, proposed: [rouge("rouge1", *pair) for pair in zip(true, proposed, strict=True)],
    "rouge_l": lambda true, proposed: [rouge("rougeL", *pair) for pair in zip(true, proposed, strict=True)],
}


def score_corrections(
    corrections: Sequence[Correction],
    truths: Sequence[Truth],
    groups: Sequence[int] | None = None,
    seed: int = 0,
    bertscore: str | None = None,
) -> dict[str, Any]:
    """Each metric with its interval, beside two baselines. `bertscore` names an encoder, and adds that metric."""
    groups = groups or range(len(truths))
    similarities = similarities_for(bertscore)
    faulty = [truth.error_flag for truth in truths]
    baselines = {
        "always_flag": intervals(lambda weights: _flag_scores(weights, faulty, [1] * len(faulty)), groups, seed)
    }
    if all(truth.sentence for truth in truths if truth.error_flag):
        # Told which sentence is wrong, and handing it back as it is.
        unchanged = _sentence_statistic(
            [truth.sentence for truth in truths], truths, [True] * len(truths), similarities
        )
        scores = intervals(unchanged, groups, seed)
        baselines["unchanged_sentence"] = {name: scores[name] for name in similarities}
    result = intervals(correction_statistic(corrections, truths, similarities), groups, seed)
    return {
        "cases": len(corrections),
        "unchecked": sum(correction.status == "unchecked" for correction in corrections),
        **result,
        **{name: of_share(result[name], len(truths)) for name in ("flag_accuracy", "sentence_accuracy")},
        "baselines": baselines,
    }


def correction_statistic(
    corrections: Sequence[Correction], truths: Sequence[Truth], similarities: dict[str, Similarity] = ROUGE
) -> Statistic:
    faulty = np.array([truth.error_flag for truth in truths])
    checked = [correction.status == "checked" for correction in corrections]
    # An unchecked note counts as the wrong flag.
    flagged = np.where(checked, [correction.error_flag == 1 for correction in corrections], 1 - faulty)
    placed = [found.sentence_id == truth.sentence_id for found, truth in zip(corrections, truths, strict=True)]
    sentences = _sentence_statistic([found.corrected_sentence for found in corrections], truths, checked, similarities)
    return lambda weights: {
        **_flag_scores(weights, faulty, flagged),
        "sentence_accuracy": mean(weights, placed),
        **sentences(weights),
    }


def _flag_scores(weights: Array, faulty: Any, flagged: Any) -> dict[str, Array]:
    faulty, flagged = np.asarray(faulty), np.asarray(flagged)
    return {
        "flag_accuracy": mean(weights, faulty == flagged),
        "flag_f1": ratio(2 * weights @ (faulty * flagged), weights @ (faulty + flagged)),
    }


def _sentence_statistic(
    proposals: Sequence[str | None],
    truths: Sequence[Truth],
    checked: Sequence[bool],
    similarities: dict[str, Similarity],
) -> Statistic:
    """Each similarity where both sides have a correction, and its composite: 1 where neither has, 0 where one has."""
    pairs = [
        (truth.corrected_sentence or "", proposal or "") for truth, proposal in zip(truths, proposals, strict=True)
    ]
    both = np.array([all(pair) for pair in pairs])
    neither = np.array([not any(pair) for pair in pairs]) & np.array(checked)
    true, proposed = ([pair[side] for pair in pairs if all(pair)] for side in (0, 1))
    scores = {name: np.zeros(len(pairs)) for name in similarities}
    for name, similarity in similarities.items():
        scores[name][both] = similarity(true, proposed) if true else []
    return lambda weights: {
        **{name: mean(weights, score, among=both) for name, score in scores.items()},
        **{f"{name}_composite": mean(weights, score + neither) for name, score in scores.items()},
    }


def similarities_for(bertscore: str | None) -> dict[str, Similarity]:
    return ROUGE | ({"bertscore": bert_similarity(bertscore)} if bertscore else {})


def bert_similarity(encoder: str) -> Similarity:
    """BERTScore's F1, on the layer that its authors chose for a known encoder and on the last one otherwise."""
    require_extra("bertscore", "bert_score")
    import bert_score
    from transformers import AutoConfig

    from programs.models.hub import model_folder

    folder = str(model_folder(encoder))
    layer = bert_score.utils.model2layers.get(encoder) or AutoConfig.from_pretrained(folder).num_hidden_layers
    scorer = bert_score.BERTScorer(model_type=folder, num_layers=layer, use_fast_tokenizer=True)
    return lambda true, proposed: scorer.score(proposed, true)[2].clamp(0, 1).tolist()
