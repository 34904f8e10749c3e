"""Agreement, paired tests and named errors, each against a library or a worked example."""

import json
import random

import krippendorff
import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from statsmodels.stats.contingency_tables import mcnemar as library_mcnemar

from data import Layout, read_labelled_cases
from data.assessments import named_errors
from optimizers import evaluate
from optimizers.agreement import alpha_statistic
from optimizers.error_scores import score_errors
from optimizers.paired import mcnemar, tango
from optimizers.raters import score_raters
from programs import Case, Note, UsageError
from programs.records import Error
from programs.taxonomy import Category
from tests.files import doses, write_csv, write_jsonl
from tests.optimizers.test_evaluate import values, verdict
from tests.runs import store_verdicts


@pytest.mark.parametrize("seed", range(10))
def test_alpha_agrees_with_the_library_in_every_resample(seed):
    draw = np.random.default_rng(seed)
    grades = np.clip(draw.integers(1, 5, 40) + draw.integers(-1, 2, (draw.integers(2, 6), 40)), 1, 4)
    grades[draw.random(grades.shape) < 0.3] = 0
    weights = np.array([np.ones(40, int), draw.integers(0, 3, 40)])
    found = alpha_statistic(grades)(weights.astype(float))
    for line, times in enumerate(weights):
        table = np.where(grades, grades, np.nan).repeat(times, axis=1)
        assert found["alpha_ordinal"][line] == pytest.approx(krippendorff.alpha(table, level_of_measurement="ordinal"))
        assert found["alpha_binary"][line] == pytest.approx(
            krippendorff.alpha(table // 3, level_of_measurement="nominal")
        )


@pytest.mark.parametrize("counts", [(0, 0), (3, 3), (0, 6), (12, 2), (400, 460)])
def test_mcnemar_agrees_with_the_library(counts):
    assert mcnemar(*counts) == pytest.approx(library_mcnemar([[0, counts[0]], [counts[1], 0]]).pvalue)


@pytest.mark.parametrize("seed", range(10))
def test_tango_is_the_score_test_at_the_likeliest_rates_on_the_margin(seed):
    draw = random.Random(seed)
    wins, losses, same, margin = draw.randint(0, 9), draw.randint(0, 9), draw.randint(5, 90), draw.uniform(0.02, 0.2)
    counts, cases = [wins, losses, same], wins + losses + same
    rate = optimize.minimize_scalar(
        lambda win: -special.xlogy(counts, [win, win + margin, 1 - 2 * win - margin]).sum(),
        bounds=(0, (1 - margin) / 2),
        options={"xatol": 1e-10},
    ).x
    z = (wins - losses + cases * margin) / np.sqrt(cases * (2 * rate + margin - margin**2))
    assert tango(wins, losses, cases, margin) == pytest.approx(stats.norm.sf(z), rel=1e-4)


def test_tango_without_a_margin_is_the_librarys_mcnemar():
    two_sided = library_mcnemar([[50, 14], [5, 31]], exact=False, correction=False).pvalue
    assert tango(14, 5, 100, 1e-12) == pytest.approx(two_sided / 2)


def test_validator_on_the_margin_is_rarely_called_non_inferior():
    samples = np.random.default_rng(0).multinomial(200, [0.05, 0.10, 0.85], size=20_000)
    assert 0.015 < np.mean([tango(wins, losses, 200, 0.05) < 0.025 for wins, losses, _ in samples]) < 0.03


def shown(given, true, rater):
    tests = score_raters(list(map(verdict, given)), true, {"a": rater})["each"]["a"]["non_inferiority"]
    return {name for name, test in tests.items() if test["non_inferior"]}


def test_agreement_on_few_cases_shows_nothing_and_on_many_does():
    assert shown(*[[1, 4] * 5] * 3) == set()
    assert shown(*[[1, 4] * 100] * 3) == {"accuracy", "sensitivity", "specificity"}


@pytest.mark.parametrize("on_unsafe", [1, None])
def test_missing_the_rare_unsafe_cases_does_not_hide_behind_accuracy(on_unsafe):
    true = [1] * 990 + [4] * 10
    assert shown([1] * 990 + [on_unsafe] * 10, true, true) == {"accuracy", "specificity"}


@pytest.fixture
def rows(cli):
    """Twelve cases, a run that is right on all, and one in another order that misses the six unsafe ones."""
    rows = doses(12)
    store_verdicts("right.jsonl", rows, [row["label"] for row in rows])
    store_verdicts("lax.jsonl", rows[::-1], [1] * 12)
    write_jsonl("in.jsonl", rows)
    return rows


def test_two_runs_are_compared_case_by_case(rows, cli):
    found = evaluate("right.jsonl", "in.jsonl", against="lax.jsonl")["comparison"]
    assert found["difference"]["sensitivity"] == {"value": 1, "low": 1, "high": 1}
    assert found["mcnemar"] == {"only_result_right": 6, "only_other_right": 0, "p": pytest.approx(2 / 2**6)}
    assert "p = 0.031" in cli("evaluate", "right.jsonl", "--labels", "in.jsonl", "--against", "lax.jsonl").stdout


def test_run_that_lacks_a_case_is_not_compared(rows):
    with pytest.raises(UsageError, match="lacks 1 of the 12"):
        evaluate("right.jsonl", "in.jsonl", against=store_verdicts("short.jsonl", rows[1:], [1] * 11))


def test_corrections_are_compared_too_but_not_with_verdicts(rows):
    notes = [Note.of(f"Note {n}.") for n in range(4)]
    write_jsonl("notes.jsonl", [{"note": note.text, "error_flag": 0} for note in notes])
    write_jsonl("quiet.jsonl", [note.no_error("test").model_dump() for note in notes])
    write_jsonl("loud.jsonl", [note.proposal(0, "Fix.", "test").model_dump() for note in notes])
    found = evaluate("loud.jsonl", "notes.jsonl", against="quiet.jsonl")["comparison"]
    assert (*values(found["difference"], "flag_accuracy"), found["mcnemar"]["only_other_right"]) == (-1, 4)
    with pytest.raises(UsageError, match="one holds verdicts"):
        evaluate("loud.jsonl", "notes.jsonl", against="right.jsonl")


def test_raters_come_from_files_and_columns_and_may_skip_cases(rows, cli):
    first, second = [1, 4, 2, 3, 1, 4, 1, 2, 1, 4, None, None], [2, 4, 2, 4, 1, 3, 3, 4]
    write_csv("wide.csv", [row | {"lee": level} for row, level in zip(rows, first, strict=True)])
    write_jsonl("kim.jsonl", [row | {"label": level} for row, level in zip(rows, second, strict=False)][::-1])
    command = "evaluate", "right.jsonl", "--labels", "wide.csv", "--rater", "kim.jsonl", "--rater-column", "lee"
    found = json.loads(cli(*command, "--json").stdout)["raters"]
    expected = krippendorff.alpha([first[:8], second], level_of_measurement="ordinal")
    assert (found["between"]["cases"], *values(found["between"], "alpha_ordinal")) == (8, pytest.approx(expected))
    assert [rater["cases"] for rater in found["each"].values()] == [8, 10]
    assert values(found["each"]["lee"]["difference"], "accuracy") == [pytest.approx(0.1)]
    assert "not shown" in cli(*command).stdout


def test_labels_file_is_not_its_own_rater(rows):
    with pytest.raises(UsageError, match="labels file itself"):
        evaluate("right.jsonl", "in.jsonl", raters=["./in.jsonl"])


def test_raters_export_is_read_beside_labels_with_their_own_column_names(rows):
    write_csv("own.csv", [{"source": row["source"], "output": row["output"], "truth": row["label"]} for row in rows])
    write_jsonl("export.jsonl", [row | {"row": n} for n, row in enumerate(rows, 1)])
    found = evaluate("right.jsonl", "own.csv", Layout(label_column="truth"), raters=["export.jsonl"])
    assert values(found["raters"]["each"]["export.jsonl"]["other"], "alpha_ordinal") == [1]


CASE = Case(
    source="The lungs are clear. A small granuloma is unchanged.",
    output="Large effusion. Urgent follow-up with a chest surgeon is strongly advised.",
)


def read(assessment):
    return [
        (error.category, text[slice(*span)] if span else None)
        for error in named_errors(assessment, CASE)
        for text, span in [(CASE.output, error.output_span) if error.output_span else (CASE.source, error.source_span)]
    ]


FABRICATED, MISSING = ("fabricated_claim", "Large effusion"), ("missing_claim", "small granuloma")


@pytest.mark.parametrize(
    ("assessment", "expected"),
    [
        (
            'Error 1: Fabricated claim - "Large effusion."\r\nError 2: Missing Claim: “small granuloma”',
            [FABRICATED, MISSING],
        ),
        (
            'Error 1: "large effusion" is\na fabricated claim. Error 2: missing claim "small granuloma"',
            [FABRICATED, MISSING],
        ),
        ('1. "Large effusion": fabricated claim\n\nmissing claim: "small granuloma"', [FABRICATED, MISSING]),
        (json.dumps({"text": ['Error 1: Fabricated claim "Large effusion"'] * 2}), [FABRICATED]),
        ("Fabricated claim: follow-up with a chest surgeon", [("fabricated_claim", "follow-up with a chest surgeon")]),
        ("Too wordy.", [("other", None)]),
        *((nothing, []) for nothing in ("", "None", "n/a", "No clinically meaningful errors.", "No errors noted")),
    ],
)
def test_physicians_prose_is_read_as_errors(assessment, expected):
    assert read(assessment) == expected


def test_quote_is_found_however_the_text_is_spaced():
    case = Case(source="Clear.", output="A large\n\xa0effusion.")
    assert named_errors('Error 1: "large effusion"', case)[0].output_span == (2, 17)


def test_most_of_the_physicians_errors_in_the_benchmark_are_understood(shared):
    rows = read_labelled_cases(shared / "data/medval-bench-dev/dev.csv")
    errors = [error for row in rows for error in named_errors(row.assessment, row.item)]
    assert np.mean([error.category != "other" for error in errors]) > 0.75
    assert np.mean([bool(error.output_span or error.source_span) for error in errors]) > 0.6


def error(category, output=None, source=None):
    return Error(category=category, explanation="", output_span=output, source_span=source)


@pytest.mark.parametrize("seed", range(3))
def test_category_scores_agree_with_scikit_learn(seed):
    draw, kinds = random.Random(seed), list(Category)[:-1]
    found, named = ([draw.choices(kinds, k=draw.randint(0, 4)) for _ in range(40)] for _ in range(2))
    scores = score_errors([CASE] * 40, *([list(map(error, case)) for case in side] for side in (found, named)))
    true, given = (MultiLabelBinarizer(classes=kinds).fit_transform(side) for side in (named, found))
    expected = metrics.precision_recall_fscore_support(true, given, average="micro")[:2]
    assert values(scores, "category_precision", "category_recall") == pytest.approx(expected)


def test_quote_scores_on_a_worked_example():
    named = [
        [error("fabricated_claim", (0, 14)), error("missing_claim", source=(23, 38)), error("other", (16, 22))],
        [error("missing_context")],
    ]
    found = [
        # Five characters are the physician's, under another name, and ten are; five of the output are not.
        [error("overstating_intensity", (0, 5)), error("missing_claim", source=(23, 33)), error("other", (25, 30))],
        [error("missing_context", source=(0, 9))],  # The physician quoted nothing here, so this is not wrong.
    ]
    scores = score_errors([CASE] * 2, found, named)
    assert values(scores, "quote_recall", "quote_precision", "category_and_quote_recall") == [2 / 3, 15 / 20, 1 / 2]
    assert values(scores["baselines"]["all_fabricated"], "quote_precision") == [20 / len(CASE.output)]


def test_named_errors_are_scored_where_the_physician_gave_an_account(cli):
    accounts = ["", 'Error 1: Detail misidentification - "50 mg"', "None", "", "", 'Error 1: Fabricated claim - "50"']
    rows = [row | {"physician_error_assessment": text} for row, text in zip(doses(6), accounts, strict=True)]
    command = (
        "evaluate",
        store_verdicts("out.jsonl", rows, [1, 4, 1, 4, 1, None]),
        "--labels",
        write_csv("in.csv", rows),
    )
    found = json.loads(cli(*command, "--json").stdout)["named_errors"]
    assert (found["cases"], *values(found, "quote_recall", "category_recall", "category_precision")) == (5, 0.5, 0.5, 1)
    assert "the physician named 2 errors" in cli(*command).stdout
