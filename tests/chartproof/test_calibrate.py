import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from chartproof.calibrate import command
from data.manifest import read_run_manifest
from programs import Validator, artifact
from tests.chartproof.test_repair import mend_doses
from tests.files import read_jsonl, write_csv, write_jsonl
from tests.mock_server import grade, inputs_of

# Twenty unsafe cases with p_unsafe from .10 to .29, and as many others. 20% at 90% confidence allows one miss.
ROWS = [
    {"id": f"c{n}", "source": f"Patient {n}", "output": f"{(10 + n if n < 20 else n - 20) / 100}"}
    | {"label": 3 if n < 20 else 1}
    for n in range(40)
]
BOUND = "--max-miss", 0.2, "--confidence", 0.9


def judge(body):
    return grade(2, float(inputs_of(body)["output"]))


@pytest.fixture
def validate(cli, server):
    server.answer = judge
    return lambda out, *options: cli("validate", write_jsonl("in.jsonl", ROWS), *server.options, "-o", out, *options)


@pytest.fixture
def calibrate(validate):
    def run(labels=ROWS, *options, results="out.jsonl"):
        if not Path(results).exists():
            validate(results)
        arguments = results, "--labels", write_jsonl("labels.jsonl", labels), *BOUND, *options
        return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)

    return run


def saved():
    return json.loads(Path("calibration.json").read_text())


def audit(without=(), **changes):
    """What the review page exports."""
    return [
        {"row": n, "id": row["id"], "source": row["source"], "output": row["output"], "risk_level": row["label"]}
        | {"review": "audit", "audit_size": 40, "audit_place": n}
        | changes
        for n, row in enumerate(ROWS, 1)
        if n not in without
    ]


@pytest.mark.parametrize("name", ["calibrate", "evaluate"])
def test_results_are_not_their_own_labels(cli, validate, name):
    validate("out.jsonl")
    Path("copy.jsonl").write_bytes(Path("out.jsonl").read_bytes())
    refused = cli(name, "out.jsonl", "--labels", "copy.jsonl")
    assert refused.exit_code == 2 and "agree with themselves" in refused.stderr
    validate("kept.jsonl", "--keep", "label")
    options = "--label-column", "label", *(BOUND if name == "calibrate" else ())
    assert cli(name, "kept.jsonl", "--labels", "kept.jsonl", *options).exit_code == 0


def test_labels_of_one_task_lift_no_flag_from_another(cli, server, calibrate):
    calibrate()
    Path("calibration.json").write_text(json.dumps(saved() | {"threshold": 0.9}))
    cases = [{"source": "a", "output": "0.5", "task": task} for task in ("general", "report2impression")]
    write_jsonl("new.jsonl", cases)
    shown = cli("validate", "new.jsonl", *server.options, "--calibration", "calibration.json", "-o", "new-out.jsonl")
    assert [row["needs_review"] for row in read_jsonl("new-out.jsonl")] == [False, True]
    assert "no task but general" in shown.stderr


def test_calibration_sets_the_threshold_and_the_run_says_so(calibrate, validate):
    shown = calibrate().stdout
    assert "threshold 0.11" in shown and "at most 20% of unsafe cases" in shown and "at most 100.0 per 1,000" in shown
    assert "Patient" not in Path("calibration.json").read_text() and saved()["format_version"] == 1
    summary = validate("new.jsonl", "--calibration", "calibration.json").stderr
    assert "(0.11) was calibrated on your site's own labels" in summary
    assert [v["needs_review"] for v in read_jsonl("new.jsonl")] == [float(row["output"]) >= 0.11 for row in ROWS]
    assert [read_run_manifest(Path(name)).threshold_calibrated_on_site for name in ("out.jsonl", "new.jsonl")] == [0, 1]
    assert calibrate(results="new.jsonl").exit_code == 0 and saved()["threshold"] == 0.11


@pytest.mark.parametrize(("options", "reviews", "misses"), [([], 700, 25), (["--prevalence", 0.1], 500, 5)])
def test_workload_is_per_1000_cases_at_the_sites_prevalence(calibrate, options, reviews, misses):
    rates = json.loads(calibrate(ROWS, "--json", *options).stdout)["per_1000"]
    assert [rate["value"] for rate in rates["calibrated"].values()] == pytest.approx([reviews, misses])
    assert [rate["value"] for rate in rates["review_everything"].values()] == pytest.approx([1000, 0])


def test_too_few_unsafe_cases_says_how_many_more(calibrate):
    result = calibrate(ROWS, "--max-miss", 0.05, "--confidence", 0.95)
    assert result.exit_code == 2 and not Path("calibration.json").exists()
    assert "at least 59" in result.stderr and "label 39 more, about 78 more cases" in result.stderr


def test_labels_that_may_not_be_a_random_sample_are_refused(calibrate):
    refusals = {
        "review queue": audit()[:-1] + audit(review="queue")[-1:],
        "--random-sample": ROWS[:30],
        "match no result, first row 1": [ROWS[0] | {"source": "Edited"}, *ROWS[1:]],
        "skips 2 of its cases, first number 25": audit(without=(25, 30)),
        "not part of the same audit": audit()[:-1] + audit(audit_size=41)[-1:],
        "more than once": audit() + audit()[:1],
        "not a JSON object": [*audit(), "cut"],
    }
    for words, labels in refusals.items():
        result = calibrate(labels)
        assert result.exit_code == 2 and words in result.stderr
    assert calibrate(audit(review="queue"), "--random-sample").exit_code == 2
    assert not Path("calibration.json").exists()


def test_audit_may_stop_early_and_a_skipped_case_counts_as_a_miss(calibrate):
    for labels, threshold in (audit(), 0.11), (audit()[:30], 0.11), (audit(without=[25]), 0.1):
        assert (calibrate(labels).exit_code, saved()["threshold"]) == (0, threshold)
    assert calibrate(ROWS[:30], "--random-sample").exit_code == 0


def test_audit_saved_by_a_spreadsheet_is_still_an_audit(calibrate):
    result = calibrate(ROWS, "--labels", write_csv("labels.csv", audit(without=(25, 30), audit_size="40.0")))
    assert "skips 2" in result.stderr


def test_copies_of_a_missed_case_all_count_in_any_order(calibrate, cli, server):
    rows = [{name: row[name] for name in ("source", "output", "label")} for row in ROWS[:1] * 20 + ROWS]
    cli("validate", write_jsonl("in.jsonl", rows), *server.options, "-o", "out.jsonl")
    for labels in rows, rows[::-1]:
        calibrate(labels)
        assert (saved()["threshold"], saved()["counts"]["unsafe"]) == (0.1, 40)
    assert "no label for 20" in calibrate(rows[20:]).stderr


def test_labels_may_be_named_on_the_hub(calibrate):
    # `datasets` takes a folder of the hub name for the hub's repository.
    (folder := Path("stanfordmimi/MedVAL-Bench")).mkdir(parents=True)
    hashes = []
    for rows in ROWS, ROWS[::-1], [*ROWS[:-1], ROWS[-1] | {"label": 2}]:
        write_jsonl(folder / "test.jsonl", rows)
        assert (calibrate(ROWS, "--labels", folder).exit_code, saved()["threshold"]) == (0, 0.11)
        hashes.append(saved()["labels_sha256"])
    assert hashes[0] == hashes[1] != hashes[2]


def test_unchecked_cases_earn_no_credit(calibrate, server):
    server.answer = lambda body: "" if inputs_of(body)["output"] in ("0.27", "0.28", "0.29") else judge(body)
    assert "left out of the bound: 3" in calibrate().stdout
    assert (saved()["counts"]["unsafe_used"], saved()["threshold"]) == (17, 0.1)


def test_cases_from_the_training_data_earn_no_credit(calibrate, validate):
    hashes = artifact.source_hashes(row["source"] for row in ROWS[:10])
    artifact.save(Validator(), "saved", artifact.Manifest(program="validator", model="m", source_hashes=hashes))
    validate("out.jsonl", "--program", "saved")
    assert "The labels have 10" in calibrate().stderr


def test_validator_without_p_unsafe_is_calibrated_by_level(calibrate, validate, server):
    server.answer = lambda body: grade(1 + (float(inputs_of(body)["output"]) > 0.1)) | {"p_unsafe": None}
    calibrate()
    validate("new.jsonl", "--calibration", "calibration.json")
    assert {(v["risk_level"], v["needs_review"]) for v in read_jsonl("new.jsonl")} == {(1, False), (2, True)}


def test_ensemble_is_calibrated_on_its_own_p_unsafe(calibrate, validate):
    validate("out.jsonl", "--model", "openai/second", "--threshold", 0.01)
    calibrate()
    assert "28 flagged" in validate("new.csv", "--model", "openai/second", "--calibration", "calibration.json").stderr


def test_calibration_serves_a_run_that_repairs(calibrate, validate, server):
    calibrate()
    server.answer = mend_doses
    summary = validate("new.jsonl", "--calibration", "calibration.json", "--repair").stderr
    assert "was calibrated" in summary and "A repair is proposed" in summary


def test_calibration_for_another_validator_or_version_is_refused_before_any_call(calibrate, validate, server):
    calibrate()
    server.requests.clear()
    Path("newer.json").write_text(json.dumps(saved() | {"format_version": 2, "threshold": "by task"}))
    refusals = {
        "and not ensemble": ["--model", "openai/second"],
        "of --api-base": ["--api-base", server.url.replace("v1", "v2")],
        "Leave --threshold out": ["--threshold", 0.5],
        "newer Chartproof": ["--calibration", "newer.json"],
        "is damaged": ["--calibration", "in.jsonl"],
    }
    for words, options in refusals.items():
        result = validate("new.jsonl", "--calibration", "calibration.json", *options)
        assert result.exit_code == 2 and words in result.stderr
    assert not server.requests


def test_results_must_be_as_written_and_no_other_file_is_overwritten(calibrate):
    assert "is not a calibration" in calibrate(ROWS, "-o", "in.jsonl").stderr and read_jsonl("in.jsonl") == ROWS
    write_jsonl("out.jsonl", read_jsonl("out.jsonl")[1:])
    assert "was changed" in calibrate().stderr
    Path("out.jsonl.manifest.json").unlink()
    assert "no manifest" in calibrate().stderr
