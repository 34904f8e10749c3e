import itertools
import json
import resource
import stat
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import pandas
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from data import Layout, read_cases, run, run_to_file
from programs import Case, Corrector, RunStopped, UsageError, Validator
from tests.files import doses, read_jsonl, write_jsonl
from tests.mock_server import failure, inputs_of, judge_doses

LEVELS = [1, 4] * 20


@pytest.fixture
def cases(tmp_path, server):
    server.answer = judge_doses
    return read_cases(write_jsonl(tmp_path / "in.jsonl", [row | {"id": "same"} for row in doses(40)]))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


def command(server, cases, out):
    return [
        sys.executable,
        "-m",
        "chartproof",
        "validate",
        cases.path,
        "-o",
        out,
        "--concurrency",
        "4",
        *server.options,
    ]


def assert_whole(out):
    assert [(result["row"], result["risk_level"]) for result in read_jsonl(out)] == list(enumerate(LEVELS, 1))
    assert {path.name for path in out.parent.iterdir()} == {"in.jsonl", "out.jsonl", "out.jsonl.manifest.json"}


def stop_after(server, calls):
    counter = itertools.count()
    server.answer = lambda body: judge_doses(body) if next(counter) < calls else failure(401)


def test_results_keep_the_inputs_order_under_bounded_concurrency(server, cases):
    room, crowded = threading.Semaphore(5), []

    def answer(body):
        crowded.append(not room.acquire(blocking=False))
        time.sleep(0.03 if "Case 0" in inputs_of(body)["source"] else 0.005)
        room.release()
        return judge_doses(body)

    server.answer = answer
    assert [verdict.risk_level for verdict in run(Validator(server.lm()), cases, concurrency=5)] == LEVELS
    assert not any(crowded)


def test_endless_input_is_streamed(server):
    endless = (Case(source="a", output="b") for _ in itertools.count())
    assert [verdict.row for verdict in itertools.islice(run(Validator(server.lm()), endless, 2), 3)] == [1, 2, 3]


def test_manifest_describes_the_run_without_its_text(server, cases, out):
    run_to_file(Validator(server.lm(), threshold=0.4), cases, out)
    text = out.with_name("out.jsonl.manifest.json").read_text()
    manifest = json.loads(text)
    assert (manifest["complete"], manifest["cases"], manifest["counts"]["level_4"]) == (True, 40, 20)
    assert (manifest["program"]["threshold"], manifest["tokens"]) == (0.4, {"input": 4000, "output": 800})
    assert " mg" not in text
    assert_whole(out)


@pytest.mark.parametrize("calls", [0, 1, 17, 39])
def test_stopped_run_resumes_without_repeating_a_finished_call(server, cases, out, calls):
    stop_after(server, calls)
    with pytest.raises(RunStopped):
        run_to_file(Validator(server.lm()), cases, out, concurrency=3)
    server.answer, server.requests = judge_doses, []
    assert run_to_file(Validator(server.lm()), cases, out).tokens["input"] == 4000
    assert len(server.requests) == 40 - calls
    assert_whole(out)


def test_killed_run_repeats_only_the_calls_in_flight(server, cases, out):
    counter, released = itertools.count(), threading.Event()
    server.answer = lambda body: (next(counter) < 15 or released.wait(60)) and judge_doses(body)
    with subprocess.Popen(command(server, cases, out)) as process:
        while len(server.requests) < 19 and process.poll() is None:
            time.sleep(0.01)
        with pytest.raises(UsageError, match="Another process"):
            run_to_file(Validator(server.lm()), cases, out)
        process.kill()
    released.set()
    assert {stat.S_IMODE(path.stat().st_mode) for path in out.parent.glob("*.journal*")} == {0o600}
    with pytest.raises(UsageError, match="another"):
        run_to_file(Validator(server.lm("openai/other")), cases, out)
    assert subprocess.run(command(server, cases, out)).returncode == 0
    assert len(server.requests) == 44
    assert_whole(out)


def test_run_on_a_full_disk_finishes_with_the_same_command(server, cases, out):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    stopped = subprocess.run(command(server, cases, out), preexec_fn=fill_the_disk, capture_output=True, text=True)
    assert stopped.returncode == 4 and "Traceback" not in stopped.stderr and "Cannot write" in stopped.stderr
    assert subprocess.run(command(server, cases, out)).returncode == 0
    assert len(server.requests) <= 44
    assert_whole(out)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_second_run_retries_only_what_failed_for_a_passing_cause(server, cases, tmp_path, name):
    faults = {"Case 1:": failure(500), "Case 2:": "prose", "Case 3:": failure(400, code="context_length_exceeded")}
    server.answer = lambda body: faults.get(inputs_of(body)["source"][:7]) or judge_doses(body)
    validator = Validator(server.lm(retries=0))
    assert run_to_file(validator, cases, tmp_path / name).counts["unchecked"] == 3
    server.answer, server.requests = judge_doses, []
    counts = run_to_file(validator, cases, tmp_path / name).counts
    assert (counts["checked"], counts["unchecked:context_exceeded"], len(server.requests)) == (39, 1, 2)


@pytest.mark.parametrize("finished", [True, False])
def test_another_runs_results_are_never_mixed_or_overwritten(server, cases, out, tmp_path, finished):
    stop_after(server, 40 if finished else 10)
    with nullcontext() if finished else pytest.raises(RunStopped):
        run_to_file(Validator(server.lm()), cases, out, concurrency=1)
    before = out.read_bytes()
    other_input = read_cases(write_jsonl(tmp_path / "other.jsonl", doses(40)))
    for program, items, difference in [
        (Validator(server.lm("openai/other")), cases, "openai/mock, and now validator:openai/other"),
        (Validator(server.lm(), threshold=0.9), cases, "differs in the threshold. "),
        (Validator(server.lm()), other_input, "differs in its input"),
        (Validator(server.lm()), read_cases(cases.path, Layout(keep=("label",))), "differs in --keep. "),
    ]:
        with pytest.raises(UsageError, match=difference):
            run_to_file(program, items, out)
    assert out.read_bytes() == before


def test_run_that_checked_nothing_makes_way_for_the_corrected_command(server, cases, out):
    stop_after(server, 0)
    with pytest.raises(RunStopped):
        run_to_file(Validator(server.lm("openai/mistyped")), cases, out)
    server.answer = judge_doses
    run_to_file(Validator(server.lm()), cases, out)
    assert_whole(out)


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.journal", "out.jsonl.manifest.json"])
def test_file_that_is_not_ours_is_left_alone(server, cases, out, name):
    out.with_name(name).write_text("precious " * 100)
    with pytest.raises(UsageError):
        run_to_file(Validator(server.lm()), cases, out)
    assert out.with_name(name).read_text() == "precious " * 100


def test_input_or_edited_results_are_not_overwritten(server, cases, out):
    (link := out.with_name("link.jsonl")).symlink_to(cases.path)
    with pytest.raises(UsageError, match="is the input"):
        run_to_file(Validator(server.lm()), cases, link)
    run_to_file(Validator(server.lm()), cases, out)
    out.write_text(out.read_text().replace("Compared.", "Seen by the registrar."))
    with pytest.raises(UsageError, match="was changed"):
        run_to_file(Validator(server.lm()), cases, out)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.integers(0, 25), st.integers(1, 4), st.floats(0, 1)), max_size=3),
    st.sampled_from([".jsonl", ".csv"]),
)
def test_run_stopped_anywhere_and_torn_anywhere_ends_as_an_unbroken_one(server, cases, tmp_path_factory, stops, suffix):
    unbroken, out = (tmp_path_factory.mktemp("run") / f"out{suffix}" for _ in range(2))
    server.answer, cases = judge_doses, list(cases)[:12]
    run_to_file(Validator(server.lm()), cases, unbroken)
    answered = []
    for calls, concurrency, kept in [*stops, (12, 2, 1)]:
        counter = itertools.count()

        def answer(body, calls=calls, counter=counter):
            return failure(401) if next(counter) >= calls else answered.append(body) or judge_doses(body)

        server.answer = answer
        try:
            run_to_file(Validator(server.lm()), cases, out, concurrency=concurrency)
        except RunStopped:
            out.write_bytes(out.read_bytes()[: int(kept * out.stat().st_size)])
    assert (out.read_bytes(), len(answered)) == (unbroken.read_bytes(), 12)


@pytest.mark.parametrize("items", [pandas.DataFrame(doses(1)), doses(1), "cases.csv", Path("cases.csv"), None])
def test_what_is_not_cases_is_refused_with_the_way_to_make_them(server, out, items):
    with pytest.raises(UsageError, match="read_cases"):
        list(run(Validator(server.lm()), items))
    with pytest.raises(UsageError, match="read_cases"):
        run_to_file(Validator(server.lm()), items, out)


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_missing_text_is_refused(server, missing):
    with pytest.raises(UsageError, match="string"):
        Validator(server.lm())(source="Give 5 mg.", output=missing)
    with pytest.raises(UsageError, match="string"):
        Corrector(server.lm())(note=missing)
