import json
from itertools import product
from pathlib import Path

import pytest
from click.testing import CliRunner

from data.labels import read_labelled_cases
from finetune import SynthesisOptions, synthesize
from finetune.filter import command
from finetune.synthesis.records import Candidate, Input
from finetune.training.examples import read_examples
from programs import RunStopped
from programs.records import Assessment, Reason
from tests.finetune.teacher import read, teach, write_inputs
from tests.mock_server import failure, grade, inputs_of
from tests.tiny_model import write_rows

TRIPLES = list(product((1, 2, 3, 4), repeat=3))
VISIT = "She came in with three days of fever and a dry cough. The lungs were clear. We advised rest and fluids."


def pair(intended, clean, corrupt, source=None, by_rules=False, reason=None, **fields):
    item = Input(
        source=source or f"Case {intended}{clean}{corrupt}.", level=intended, by_rules=by_rules, seed=0, **fields
    )
    outputs = [
        Candidate(output=role, made_by="test", label=Assessment(risk_level=level))
        for role, level in (("Clean.", clean), ("Perturbed.", corrupt))
    ]
    return item.pair("test", reason, *outputs).model_dump(mode="json")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "examples.jsonl"


def run(pairs, out, *options):
    file = write_rows(out.with_name("pairs.jsonl"), pairs) if isinstance(pairs, list) else pairs
    return CliRunner().invoke(command, [str(file), "-o", str(out), *map(str, options)])


@pytest.mark.parametrize(
    ("options", "kept"), [([], 14), (["--paper-filter"], 17), (["--tau=1"], 4), (["--no-filter"], 64)]
)
def test_a_pair_is_kept_or_dropped_whole_with_the_validators_levels(out, options, kept):
    assert run([pair(*triple) for triple in TRIPLES], out, *options).exit_code == 0
    examples = read(out)
    assert len(examples) == 2 * kept
    for clean, corrupt in zip(examples[::2], examples[1::2], strict=True):
        assert clean["source"] == corrupt["source"]
        assert clean["source"].endswith(f"{clean['risk_level']}{corrupt['risk_level']}.")


def test_the_share_kept_is_reported_by_level_and_task_with_no_text(out):
    pairs = [pair(1, 1, 1), pair(4, 1, 4), pair(4, 1, 1), pair(4, 3, 4, task="full-note"), pair(1, 1, 2)]
    lines = [" ".join(line.split()) for line in run(pairs, out).stderr.splitlines()]
    assert lines == [
        "level 1 kept 2 of 2 100%",
        "level 4 kept 1 of 3 33%",
        "full-note kept 0 of 1 0%",
        "general kept 3 of 4 75%",
        "Dropped: below_tau 2.",
        "6 examples (level 1: 4, level 2: 1, level 3: 0, level 4: 1).",
    ]
    manifest = out.with_name(f"{out.name}.manifest.json").read_text()
    assert json.loads(manifest)["counts"]["kept:level 4"] == 1 and "Case" not in manifest


def test_a_validator_that_always_answers_level_one_stops_the_run_even_beside_rules(out):
    levels = 1, 2, 3, 4
    result = run([*(pair(n, 1, 1) for n in levels), *(pair(n, 1, n, by_rules=True) for n in levels)], out)
    assert result.exit_code == 4 and "Nothing is left of: level 3; level 4." in result.stderr
    assert [path.name for path in out.parent.iterdir()] == ["pairs.jsonl"]


def test_an_unchecked_pair_is_dropped_even_without_a_filter(out):
    unlabelled = pair(4, 1, 1)
    unlabelled["perturbed"]["label"] = None
    pairs = [pair(4, 1, 4), pair(4, 1, 2, reason=Reason(code="timeout", message="")), unlabelled]
    assert "unchecked 2" in run(pairs, out, "--no-filter").stderr
    assert {example["source"] for example in read(out)} == {"Case 414."}


@pytest.mark.parametrize("column", ["input", "Text", "correct_note"])
def test_copies_and_excerpts_of_an_evaluation_set_are_excluded(tmp_path, out, column):
    sources = [VISIT.upper(), VISIT[:53], f"{VISIT} She will call on Monday.", "His ankle is sore after a long run."]
    held_out = write_rows(tmp_path / "test.jsonl", [{column: VISIT}])
    assert "excluded 3" in run([pair(4, 1, 4, source) for source in sources], out, "--exclude", held_out).stderr
    assert {example["source"] for example in read(out)} == {sources[-1]}


def test_excluding_every_input_is_not_blamed_on_the_teacher(tmp_path, out):
    result = run([pair(4, 1, 4, VISIT)], out, "--exclude", write_rows(tmp_path / "test.jsonl", [{"source": VISIT}]))
    assert (result.exit_code, out.exists()) == (4, False)
    assert "--exclude removed every input" in result.stderr and "teacher" not in result.stderr


def test_an_evaluation_set_whose_sources_are_not_found_is_refused(tmp_path, out):
    pairs, held_out = [pair(4, 1, 4), pair(4, 1, 4, VISIT)], write_rows(tmp_path / "test.jsonl", [{"findings": VISIT}])
    result = run(pairs, out, "--exclude", held_out)
    assert result.exit_code == 2 and "--exclude-column" in result.stderr
    assert "excluded 1" in run(pairs, out, "--exclude", held_out, "--exclude-column=findings").stderr


def test_a_run_stopped_while_writing_finishes_with_the_same_command(out, monkeypatch):
    pairs, dumps = [pair(level, 1, level) for level in (1, 2, 3, 4)], json.dumps

    def full_disk(value, **options):
        if isinstance(value, dict) and value.get("risk_level") == 3:
            raise OSError(28, "No space left on device")
        return dumps(value, **options)

    with monkeypatch.context() as patch:
        patch.setattr(json, "dumps", full_disk)
        assert run(pairs, out).exit_code == 4 and not out.exists()
        patch.setattr(Path, "unlink", lambda *_, **__: None)  # As a kill leaves it.
        assert run(pairs, out).exit_code == 4 and len(read(out)) == 5
    assert run(pairs, out).exit_code == 0 and len(read(out)) == 8
    written = out.stat().st_mtime_ns
    assert run(pairs, out).exit_code == 0 and out.stat().st_mtime_ns == written


def test_no_file_is_overwritten_that_is_not_this_runs(tmp_path, out):
    pairs = [pair(4, 1, 4)]
    run(pairs, out)
    (mine := tmp_path / "mine.jsonl").write_text("Mine.")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    refused = run(pairs, out, "--tau=0.5"), run(pairs, mine), run(pairs, tmp_path / "pairs.jsonl")
    assert [result.exit_code for result in refused] == [2, 2, 2]
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_an_unfinished_or_foreign_input_is_refused(tmp_path, out, server):
    server.answer = lambda body: failure(401) if "Day 3" in inputs_of(body)["source"] else teach(body)
    inputs, half = write_inputs(tmp_path), tmp_path / "half.jsonl"
    with pytest.raises(RunStopped):
        synthesize(inputs, half, server.lm(), SynthesisOptions(concurrency=1))
    assert "not finished" in run(half, out).stderr
    result = run(inputs, out)
    assert result.exit_code == 2 and "wound" not in result.stderr and not out.exists()


def test_the_examples_serve_training_and_compiling_with_the_validators_own_quotes(tmp_path, out, server):
    server.answer = teach
    synthesize(write_inputs(tmp_path), tmp_path / "made.jsonl", server.lm())
    run(tmp_path / "made.jsonl", out)
    examples = read(out)
    assert len({(example["source"], example["output"]) for example in examples}) == len(examples)
    assert len(read_labelled_cases(out)) == len(read_examples(out, reasoning_first=True)[1]) == len(examples)
    assert next(example["errors"] for example in examples if example["risk_level"] == 4) == [
        {"category": "other", "explanation": "Negated.", "output_quote": "not clean", "source_quote": "clean"}
    ]


@pytest.mark.parametrize(
    ("sentence_id", "fix", "taught"),
    [
        (1, "the cause is hepatitis A", ["detect", "localize", "correct"]),
        (1, "The cause is hepatitis.", ["detect", "localize"]),
        (0, "The cause is hepatitis A.", []),
    ],
)
def test_a_correctors_calls_are_kept_as_far_as_they_match_the_label(tmp_path, out, server, sentence_id, fix, taught):
    def correct(body):
        note = " ".join(inputs_of(body)["note"].values())
        answers = (sentence_id, fix) if "Ann" in note else (1, "The cause is hepatitis A.")
        return grade() | {"has_error": "hepatitis B" in note, "sentence_id": answers[0], "corrected": answers[1]}

    wrong, right = "The cause is hepatitis B.", "The cause is hepatitis A."
    notes = [
        {"incorrect_note": f"{name} ate oysters. {wrong}", "correct_note": f"{name} ate oysters. {right}"}
        | {"error_sentence": wrong, "corrected_sentence": right}
        for name in ("Ann", "Bob")
    ]
    server.answer, made = correct, tmp_path / "made.jsonl"
    synthesize(write_rows(tmp_path / "notes.jsonl", notes), made, server.lm(), SynthesisOptions(program="corrector"))
    assert run(made, out).exit_code == 0
    program, examples = read_examples(out)
    assert program.kind == "corrector"
    of_ann = [each for each in examples if each.origin == notes[0]["incorrect_note"]]
    assert [each.predictor.partition(".")[0] for each in of_ann] == taught
    assert [each.outputs["has_error"] for each in examples if each.origin == notes[0]["correct_note"]] == [False]
    sent = [body["messages"][-1]["content"] for body in server.requests]
    assert all(each.prompt(program).messages[-1].text in sent for each in examples)
