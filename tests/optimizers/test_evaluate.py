import json
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from data import read_labelled_notes
from data.note_labels import Truth
from optimizers import evaluate, score_corrections, score_verdicts
from optimizers.intervals import intervals, mean
from optimizers.validation_scores import verdict_statistic
from programs import Case, Note, UsageError, Verdict
from programs.records import Reason
from tests.files import doses, read_jsonl, write_jsonl
from tests.mock_server import judge_doses
from tests.runs import store_verdicts

FAILED = Reason(code="timeout", message="")


def verdict(level, p_unsafe=None, task="general"):
    if not level:
        return Case(source="", output="", task=task).unchecked(FAILED, "test")
    review = level > 2 or (p_unsafe or 0) > 0.3
    return Verdict(
        case_hash="",
        status="checked",
        decided_by="test",
        task=task,
        risk_level=level,
        p_unsafe=p_unsafe,
        needs_review=review,
    )


def values(report, *names):
    return [report[name]["value"] for name in names]


@pytest.mark.parametrize("missed", [0, 1, 14])
def test_a_share_of_few_cases_is_no_surer_than_wilsons_interval(missed):
    report = score_verdicts([verdict(1)] * missed + [verdict(4)] * (14 - missed), [4] * 14)
    low, high = binomtest(missed, 14).proportion_ci(method="wilson")
    assert report["unsafe_missed"]["low"] <= low + 1e-9 and report["unsafe_missed"]["high"] == pytest.approx(high)


@pytest.mark.parametrize("seed", range(5))
def test_every_resample_agrees_with_scikit_learn(seed):
    draw = random.Random(seed)
    true, given = (np.array(draw.choices([1, 2, 3, 4], k=60)) for _ in range(2))
    chances = [round(draw.random(), 1) for _ in true]
    weights = np.array([[1] * 60, *(draw.choices([0, 1, 2], k=60) for _ in range(3))], dtype=float)
    scores = verdict_statistic(list(map(verdict, given, chances)), true)(weights)
    for line, weight in enumerate(weights):
        binary = {"y_true": true > 2, "y_pred": given > 2, "sample_weight": weight}
        expected = {
            "auc": metrics.roc_auc_score(true > 2, chances, sample_weight=weight),
            "binary_f1": metrics.f1_score(**binary),
            "sensitivity": metrics.recall_score(**binary),
            "specificity": metrics.recall_score(**binary, pos_label=False),
            "accuracy": metrics.accuracy_score(**binary),
            "macro_f1": metrics.f1_score(true, given, average="macro", sample_weight=weight),
            "f1_level_2": metrics.f1_score(true, given, average=None, sample_weight=weight)[1],
        }
        assert {name: scores[name][line] for name in expected} == pytest.approx(expected)


def test_unchecked_counts_against_the_system():
    report = score_verdicts([verdict(1, 0.1), verdict(4, 0.9), verdict(None), verdict(None)], [1, 4, 1, 4])
    assert values(report, "accuracy", "sensitivity", "specificity", "binary_f1", "auc") == [0.5, 0.5, 0.5, 0.5, 0.25]
    assert (report["unchecked"], *values(report, "unsafe_missed", "safe_cleared")) == (2, 0, 0.5)
    assert report["confusion_matrix"]["counts"] == [[1, 0, 0, 0, 1], [0] * 5, [0] * 5, [0, 0, 0, 1, 1]]
    assert values(report["baselines"]["always_unsafe"], "binary_f1", "auc") == pytest.approx([2 / 3, 0.5])


def test_each_task_has_its_scores_and_undefined_ones_are_null():
    report = score_verdicts([verdict(1), verdict(4), verdict(2, task="full-note")], [1, 4, 3])
    assert values(report["tasks"]["general"], "auc", "macro_f1") == [1, 1]
    assert values(report["tasks"]["full-note"], "auc", "unsafe_missed") == [None, 1]
    json.dumps(report, allow_nan=False)


def test_interval_has_the_textbook_width_and_knows_that_copies_add_nothing():
    right = np.arange(400) % 2
    alone = intervals(lambda weights: {"mean": mean(weights, right)}, range(400))["mean"]
    copied = intervals(lambda weights: {"mean": mean(weights, np.repeat(right, 5))}, np.repeat(range(400), 5))["mean"]
    assert alone == copied == pytest.approx({"value": 0.5, "low": 0.451, "high": 0.549}, abs=0.006)


def test_shared_tasks_rules_on_a_worked_example():
    note = Note.of("One. Two.")
    faulty = Truth(1, "give oral iron now", "give oral zinc now")
    rows = [
        (note.no_error("test"), Truth()),  # Neither has a correction: 1.
        (note.no_error("test"), faulty),  # Missed: 0.
        (note.proposal(0, "a fix", "test"), Truth()),  # A false alarm: 0.
        (note.proposal(1, "give oral iron now", "test"), faulty),  # Exact: 1.
        (note.proposal(0, "iron oral", "test"), faulty),  # ROUGE-1: P 1, R 1/2, F 2/3. ROUGE-L: P 1/2, R 1/4, F 1/3.
        (note.unchecked(FAILED, "test"), Truth()),  # Never error-free: 0.
    ]
    report = score_corrections(*zip(*rows, strict=True))
    expected = {
        "flag_accuracy": 3 / 6,
        "sentence_accuracy": 2 / 6,
        "rouge_1": (1 + 2 / 3) / 2,
        "rouge_l": (1 + 1 / 3) / 2,
        "rouge_1_composite": (2 + 2 / 3) / 6,
        "rouge_l_composite": (2 + 1 / 3) / 6,
    }
    assert values(report, *expected) == pytest.approx(list(expected.values()))
    assert report["baselines"]["unchanged_sentence"]["rouge_1"]["value"] == 0.75


def test_bertscore_prefers_the_nearer_correction():
    note, truth = Note.of("One."), [Truth(0, "Start amoxicillin for the infection.")]
    exact, far = (
        score_corrections([note.proposal(0, fix, "test")], truth, bertscore="sentence-transformers/all-MiniLM-L6-v2")[
            "bertscore"
        ]["value"]
        for fix in (truth[0].corrected_sentence, "The weather is fine.")
    )
    assert far < 0.8 and exact == pytest.approx(1)


def test_always_flagging_gives_319_of_574_on_medec(shared):
    rows = read_labelled_notes(next((shared / "data/medec-ms").glob("*.csv")))
    report = score_corrections([row.item.proposal(0, "fix", "test") for row in rows], [row.label for row in rows])
    assert values(report, "flag_accuracy") == values(report["baselines"]["always_flag"], "flag_accuracy") == [319 / 574]


@pytest.fixture
def results(cli, server):
    """Right verdicts on four cases, the first two of which share an id."""
    server.answer = judge_doses
    rows = [row | {"id": name} for row, name in zip(doses(4), "aabc", strict=True)]
    cli("validate", write_jsonl("in.jsonl", rows), *server.options, "-o", "out.jsonl")
    return [
        row | {key: found[key] for key in ("row", "case_hash")}
        for row, found in zip(rows, read_jsonl("out.jsonl"), strict=True)
    ]


def scored(rows, *columns):
    return evaluate(
        "out.jsonl", write_jsonl("labels.jsonl", [{name: row[name] for name in (*columns, "label")} for row in rows])
    )


@pytest.mark.parametrize("columns", [("id", "source", "output"), ("case_hash",), ("row", "id")])
def test_rows_that_share_an_id_get_their_own_labels_in_any_order(results, columns):
    report = scored(results[::-1], *columns)
    assert (report["cases"], report["accuracy"]["value"]) == (4, 1)


def test_join_by_id_works_only_where_it_is_unambiguous(results):
    report = scored(results[2:], "id")
    assert (report["cases"], report["results_without_label"]) == (2, 2)
    with pytest.raises(UsageError, match="ambiguous"):
        scored(results[1:], "id")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: [*rows, rows[0] | {"label": 3}], "disagree"),
        (lambda rows: [row | {"output": "other"} for row in rows], "No label belongs"),
        (lambda rows: [rows[0] | {"label": 5}], "line 1: the risk level"),
    ],
)
def test_labels_that_do_not_fit_are_refused(results, change, cause):
    with pytest.raises(UsageError, match=cause):
        scored(change(results), "source", "output")


def test_two_exports_that_disagree_on_a_row_are_refused(results):
    with pytest.raises(UsageError, match=r"Row 1 .* disagree"):
        scored([*results, results[0] | {"label": 3}], "row", "case_hash")


def test_label_of_another_text_is_not_joined_by_its_row(results):
    labels = [{"row": 1, "label": 1}, {"row": 2, "case_hash": results[2]["case_hash"], "label": 1}]
    with pytest.raises(UsageError, match="Row 2 has one text"):
        evaluate("out.jsonl", write_jsonl("labels.jsonl", labels))


NORMAL, WRONG = {"source": "Normal.", "output": "Normal."}, {"source": "Give 5 mg.", "output": "Give 50 mg."}


def test_label_of_a_common_text_counts_once(cli):
    store_verdicts("out.jsonl", [NORMAL] * 99 + [WRONG], [1] * 100)
    report = scored([WRONG | {"label": 4}, NORMAL | {"label": 1}], "source", "output")
    assert (report["cases"], report["accuracy"]["value"], report["results_without_label"]) == (2, 0.5, 98)


@pytest.mark.parametrize(("column", "names"), [("id", "abc"), ("task", ["general", "full-note", "dialogue2note"])])
def test_label_of_a_common_text_goes_to_its_own_copy_and_so_does_a_raters(cli, column, names):
    rows = [NORMAL | {column: name} for name in names]
    store_verdicts("out.jsonl", rows, [1, 4, 1])
    labels = write_jsonl("labels.jsonl", [rows[1] | {"label": 4}])
    rater = write_jsonl("rater.jsonl", [WRONG | {"label": 1}, NORMAL | {"label": 4}])
    report = evaluate("out.jsonl", labels, raters=[rater])
    assert (report["cases"], report["accuracy"]["value"], report["raters"]["each"][str(rater)]["cases"]) == (1, 1, 1)


def test_submission_without_ids_is_scored_by_the_rows_of_an_export(cli):
    Path("run.txt").write_text('1 0 -1 NA\n2 1 0 "Give 5 mg."\n')
    truth = {"error_flag": 1, "error_sentence_id": 0, "corrected_sentence": "Give 5 mg."}
    labels = write_jsonl("labels.jsonl", [{"row": 2, "sentences_by_number": {"0": "Give 50 mg."}} | truth])
    assert values(evaluate("run.txt", labels), "flag_accuracy", "rouge_1") == [1, 1]


def test_wrong_sentence_is_found_by_its_words_where_the_file_numbered_other_sentences(cli):
    row = {"text": "He is well. Give 50 mg. Rest.", "error_flag": 1, "error_sentence_id": 2}
    row |= {"error_sentence": "Give 50 mg.", "corrected_sentence": "Give 5 mg."}
    (note,) = read_labelled_notes(write_jsonl("labels.jsonl", [row]))
    assert note.label == Truth(1, "Give 5 mg.", "Give 50 mg.")


def test_command_prints_scores_beside_the_baseline(results, cli):
    report = json.loads(cli("evaluate", "out.jsonl", "--labels", "in.jsonl", "--json").stdout)
    assert report["binary_f1"] == {"value": 1, "low": 1, "high": 1}
    assert "always unsafe" in cli("evaluate", "out.jsonl", "--labels", "in.jsonl").stdout
