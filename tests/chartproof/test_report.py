"""What `chartproof report` writes and refuses. test_review_page.py opens the page."""

import json
import re
import stat
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

from chartproof.review import write_report
from chartproof.review.entries import diff
from programs import UsageError
from tests.files import doses, write_csv, write_jsonl
from tests.mock_server import judge_doses
from tests.runs import store_verdicts

ROWS = doses(8)
LEVELS = [1, 4, 3, None, 2, 1, 1, 4]


@pytest.fixture
def report(cli):
    write_jsonl("in.jsonl", ROWS)
    store_verdicts("out.jsonl", ROWS, LEVELS)
    return lambda *options: cli("report", "out.jsonl", "--cases", "in.jsonl", "-o", "page.html", *options)


def data():
    return json.loads(re.search(r'id="page">(.*)</script>', Path("page.html").read_text(encoding="utf-8"))[1])


def rows():
    return [entry["row"] for entry in data()["entries"]]


def test_queue_has_the_unchecked_first_and_then_the_riskiest(report):
    assert report().exit_code == 0
    assert rows() == [4, 2, 8, 3, 5, 1, 6, 7]


def test_audit_is_the_same_file_whatever_the_verdicts_were(report):
    report("--sample", 5)
    first = Path("page.html").read_bytes()
    repair = {"output": "Mended.", "risk_level": 1}
    store_verdicts("out.jsonl", ROWS, [4, None, 1, 1, 3, 3, 4, 2], reasoning="Why.", repair=repair, lm_risk_grade="4")
    report("--sample", 5)
    assert Path("page.html").read_bytes() == first


def test_larger_audit_continues_the_smaller_and_another_seed_does_not(report):
    drawn = []
    for options in [(3,), (20,), (20, "--seed", 1)]:
        told = report("--sample", *options).stderr
        drawn.append((rows(), data()["store"]))
    (small, store), (large, same_store), (other, other_store) = drawn
    assert large[:3] == small and sorted(large) == sorted(other) and large != other
    assert store == same_store != other_store and "holds them all" in told


def test_every_case_is_as_likely_to_be_audited(report):
    counts = np.zeros(9)
    for seed in range(200):
        write_report("out.jsonl", "in.jsonl", "page.html", sample=2, seed=seed)
        counts[rows()] += 1
    assert 30 < counts[1:].min() <= counts.max() < 70


def test_labels_give_the_matrix_and_the_trade_off(report):
    report("--labels", "in.jsonl")
    found = data()["against_labels"]
    expected = confusion_matrix(
        [row["label"] for row in ROWS], [level or 0 for level in LEVELS], labels=[1, 2, 3, 4, 0]
    )
    assert found["matrix"] == expected[:4].tolist()
    assert found["curve"] == [{"saved": 3, "missed": 1}, {"saved": 4, "missed": 1}]
    assert found["missed"] == pytest.approx({"count": 1, "of": 4, "low": 0.0063, "high": 0.8059}, abs=1e-4)


def test_run_in_which_no_threshold_clears_a_case_has_no_curve(report):
    store_verdicts("out.jsonl", ROWS, [4, None] * 4)
    report("--labels", "in.jsonl")
    assert data()["against_labels"]["curve"] == []


def test_results_that_share_a_text_share_its_case(report):
    store_verdicts("out.jsonl", [*ROWS, ROWS[0]], [*LEVELS, 4])
    assert report().exit_code == 0
    assert (rows(), data()["warnings"]) == ([4, 2, 8, 9, 3, 5, 1, 6, 7], [])


def test_page_is_private_and_replaces_only_a_page(report):
    report()
    Path("page.html").chmod(0o644)
    assert report().exit_code == 0
    assert stat.S_IMODE(Path("page.html").stat().st_mode) == 0o600
    Path("page.html").write_text("<!doctype html>\nMine")
    assert "not a Chartproof page" in report().stderr
    assert Path("page.html").read_text().endswith("Mine")


def test_cases_in_another_order_are_found_and_those_without_a_result_are_counted(report):
    write_jsonl("in.jsonl", doses(10)[::-1])
    assert "not on the page: 2" in report().stderr
    assert len(rows()) == 8 and data()["warnings"]


def test_result_whose_text_has_changed_is_refused_without_quoting_it(report):
    write_jsonl("in.jsonl", [*ROWS[:7], ROWS[7] | {"output": "Secret"}])
    done = report()
    assert (done.exit_code, Path("page.html").exists()) == (2, False)
    assert "row 8" in done.stderr and "Secret" not in done.stderr


@pytest.mark.parametrize(
    ("out", "options", "cause"),
    [
        ("in.jsonl", {}, "ends in .html"),
        ("page.html", {"sample": 2, "labels": "in.jsonl"}, "neither verdicts nor labels"),
        ("page.html", {"sample": 0}, "at least one"),
    ],
)
def test_bad_request_is_refused(report, out, options, cause):
    with pytest.raises(UsageError, match=cause):
        write_report("out.jsonl", "in.jsonl", out, **options)


def test_real_run_opens_from_csv_with_its_own_columns_and_a_broken_row(cli, server):
    server.answer = judge_doses
    cases = write_csv("in.csv", [{"said": row["source"], "wrote": row["output"]} for row in ROWS])
    cases.write_text(cases.read_text() + "too,many,cells\n")
    columns = "--source-column", "said", "--output-column", "wrote"
    cli("validate", cases, *columns, *server.options, "-o", "out.csv")
    command = "report", "out.csv", "--cases", cases, *columns, "-o", "page.html"
    assert cli(*command).exit_code == 0
    assert rows()[0] == 9 and "was not calibrated" in data()["checked_by"]
    cli(*command, "--sample", 9)
    assert sorted(rows()) == list(range(1, 9))


@given(*[st.text("ab \n", max_size=20)] * 2)
def test_diff_holds_the_words_of_both_texts(old, new):
    parts = diff(old, new)
    for text, without in ((old, "ins"), (new, "del")):
        assert "".join(words for kind, words in parts if kind != without).split() == text.split()
