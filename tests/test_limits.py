"""The limits that docs/files.md states, under a cap on memory and processor time."""

import json
import random
import resource
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data import read_cases
from data.assessments import named_errors
from data.formats import MAX_ROW
from data.join import join
from data.labels import Labelled
from data.numbering import read_numbered
from programs import Case, RiskLevel
from programs.correction.edits import word_diff
from programs.errors import Unchecked
from programs.models.adapter import StrictAdapter
from programs.records import MAX_CHARACTERS, Reason
from programs.validation.signature import Validate
from tests.files import read_jsonl, write_csv
from tests.workbooks import add_rows, workbook

# One process runs every command, to pay for one start.
_COMMANDS = """
import sys
from chartproof.cli import main
for line in sys.stdin:
    print(main(line.split(), standalone_mode=False))
"""


def capped(*commands):
    """The exit codes, and all that was said."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    arguments = [sys.executable, "-c", _COMMANDS]
    done = subprocess.run(arguments, input="\n".join(commands), preexec_fn=cap, capture_output=True, text=True)
    return done.stdout.split(), done.stderr


def test_text_up_to_the_limit_is_checked_and_anything_larger_is_refused(cli, server, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # The stack of each thread counts against the cap.
    text = "Give 5 mg." * (MAX_CHARACTERS // 10)
    write_csv("large.csv", [{"source": text, "output": text}, {"source": text + ".", "output": "Rest."}])
    Path("unclosed.csv").write_text('source,output\n"' + f"{text}\n" * 11)
    for name in ("endless.csv", "endless.jsonl", "endless.txt"):
        with Path(name).open("wb") as file:
            file.truncate(10**10)  # It takes no room on the disk.
    huge = "a" * (2 * MAX_ROW + 1)
    Path("huge.json").write_text(json.dumps([{"source": huge, "output": "b"}]))
    Path("many_values.json").write_text(json.dumps({"cases": [{"source": [text] * 11, "output": "b"}]}))
    pyarrow.parquet.write_table(pyarrow.table({"source": [huge], "output": ["b"]}), "huge.parquet")
    header = [["source", "output"]]
    add_rows(workbook("huge.xlsx", cases=header), f'<row><c t="inlineStr"><is><t>{huge}</t></is></c></row>')
    formatted = "".join(f'<row r="{row}" ht="15"><c r="XFD{row}" s="0"/></row>' for row in range(2, 2**20 + 1))
    add_rows(workbook("formatted.xlsx", cases=header), formatted)
    model = " ".join(server.options)
    codes, said = capped(
        f"validate large.csv -o out.jsonl {model}",
        "report out.jsonl --cases large.csv -o page.html",
        f"validate unclosed.csv {model}",
        f"validate endless.csv {model}",
        f"validate endless.jsonl {model}",
        f"correct endless.txt {model}",
        "evaluate endless.jsonl --labels large.csv",
        "evaluate out.jsonl --labels endless.csv",
        *(f"validate {name} {model}" for name in ("huge.json", "many_values.json", "huge.parquet", "huge.xlsx")),
        f"validate formatted.xlsx {model}",
    )
    assert codes == list("30" + "2" * 11), said
    assert said.count(f"has over {MAX_ROW:,} characters") == 9 and "line 2: a quotation mark" in said
    assert "formatted.xlsx has no rows" in said
    assert [(verdict["reason"] or {}).get("code") for verdict in read_jsonl("out.jsonl")] == [None, "too_long"]
    assert len(server.requests) == 1


def test_file_over_the_limit_is_read_if_its_rows_are_not(tmp_path):
    rows = [{"source": f"{number} " + "a" * 30_000, "output": "b"} for number in range(700)]
    assert sum(len(row["source"]) for row in rows) > MAX_ROW
    (tmp_path / "a.json").write_text(json.dumps({"log": [row["source"] for row in rows], "cases": rows}))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    workbook(tmp_path / "a.xlsx", cases=[list(rows[0]), *(list(row.values()) for row in rows)])
    for name in ("a.json", "a.parquet", "a.xlsx"):
        assert [case.source for case in read_cases(tmp_path / name)] == [row["source"] for row in rows]


def test_diff_of_a_long_text_is_quick_and_marks_only_the_edits():
    old = random.Random(0).choices([f"w{n}" for n in range(2000)], [1 / n for n in range(1, 2001)], k=100_000)
    new = [word if place % 20_000 else "edited" for place, word in enumerate(old)]
    start = time.process_time()
    changes = word_diff(" ".join(old), " ".join(new))
    assert time.process_time() - start < 10
    assert [change.new for change in changes if change.old != change.new] == [["edited"]] * 5


@settings(max_examples=20)
@given(st.lists(st.sampled_from("abc")), st.lists(st.sampled_from("abc")))
def test_diff_of_a_long_text_loses_no_word(old, new):
    shared = list(map(str, range(2001)))
    changes = word_diff(" ".join(old + shared + new), " ".join(new + shared + old))
    assert [word for change in changes for word in change.old] == old + shared + new
    assert [word for change in changes for word in change.new] == new + shared + old


def test_many_copies_of_one_text_are_joined_quickly():
    cases = [Case(source="Normal.", output="Normal.", id=str(number)) for number in range(20_000)]
    verdict = cases[0].unchecked(Reason(code="timeout", message=""), "test")
    verdicts = [verdict.model_copy(update={"id": case.id}) for case in cases]
    labels = [Labelled(case, RiskLevel.NONE, verdict.case_hash) for case in cases]
    start = time.process_time()
    assert [label for _, label in join(verdicts, labels)] == labels
    assert time.process_time() - start < 5


@pytest.mark.parametrize("piece", ["\n", "“", "-", "```{\n"])
def test_long_run_of_one_mark_is_parsed_quickly(piece):
    text, start = f"{piece * 100_000}x", time.process_time()
    named_errors(text, Case(source="a", output="b"))
    read_numbered(f"0 {text}")
    with pytest.raises(Unchecked):
        StrictAdapter().parse(Validate, text)
    assert time.process_time() - start < 5
