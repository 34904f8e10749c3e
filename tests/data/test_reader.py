import json
import os
import re
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import Layout, load_medval_bench, read_cases, read_notes, read_pair
from programs import UsageError
from tests.files import write_csv, write_jsonl
from tests.workbooks import add_rows, workbook

ROWS = [
    {"id": "007", "source": 'Café, "5 mg";\r\nthen\trest', "output": "None"},
    {"id": "007", "source": "NA", "output": "null"},
]
PLAIN = [("1", "Left effusion, small.", "Small left effusion.")]


def read(path, **layout):
    return [(case.id, case.source, case.output) for case in read_cases(path, Layout(**layout))]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", write_csv),
        ("a.jsonl", write_jsonl),
        ("a.JSON", lambda path, rows: path.write_text(json.dumps(rows, indent=1), encoding="utf-8-sig")),
        ("wrapped.json", lambda path, rows: path.write_text(json.dumps({"version": 1, "cases": rows}))),
        ("dotted.json", lambda path, rows: path.write_text(json.dumps({"by": [{"name": "a"}], "v1.0": rows}))),
        ("about.json", lambda path, rows: path.write_text(json.dumps({"source": "a", "output": "b", "cases": rows}))),
        ("nested.json", lambda path, rows: write_jsonl(path, [row | {"tags": [{"name": "a"}]} for row in rows])),
        ("lines.json", write_jsonl),
        ("a.parquet", lambda path, rows: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)),
        (
            "a.xlsx",
            lambda path, rows: workbook(
                path,
                cases=[
                    ["Export"],
                    [],
                    list(rows[0]),
                    *([cell.replace("\r", "_x000D_") for cell in row.values()] for row in rows),
                ],
            ),
        ),
    ],
)
def test_every_format_gives_the_same_texts(tmp_path, name, write):
    write(tmp_path / name, ROWS)
    assert read(tmp_path / name) == [tuple(row.values()) for row in ROWS]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffid,source,output\r\n1,"Left effusion, small.",Small left effusion.\r\n',
        "id;source;output\n1;Left effusion, small.;Small left effusion.",
        "sep=;\nid;source;output\n1;Left effusion, small.;Small left effusion.",
        "id\tsource\toutput\n1\tLeft effusion, small.\tSmall left effusion.",
        '"id";"source";"output"\r"1";"Left effusion, small.";"Small left effusion."',
        ' ID , Input ,OUTPUT,,\n\n1,"Left effusion, small.",Small left effusion.,,\n,,,,\n',
        'id, source, output\n1, "Left effusion, small.", Small left effusion.',
        'Source:,Epic,Output:,A model\nid,source,output\n1,"Left effusion, small.",Small left effusion.',
        'Audit of March,,\n\nid,source,output\n1,"Left effusion, small.",Small left effusion.\nid,source,output',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read(tmp_path / "a.csv") == PLAIN


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1, max_size=4))
def test_any_text_survives_csv(tmp_path_factory, texts):
    rows = [{"id": str(place), "source": text, "output": text} for place, text in enumerate(texts)]
    assert read(write_csv(tmp_path_factory.getbasetemp() / "any.csv", rows)) == [tuple(row.values()) for row in rows]


def test_cell_of_a_megabyte_is_read(tmp_path):
    assert len(read(write_csv(tmp_path / "a.csv", [{"source": "a" * 2**20, "output": "b"}]))[0][1]) == 2**20


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encoding_is_named_and_never_garbled(tmp_path, suffix, encoding):
    text = "source,output\ncafé,né" if suffix == ".csv" else '{"source": "café", "output": "né"}'
    (path := tmp_path / f"a{suffix}").write_bytes(text.encode(encoding))
    with pytest.raises(UsageError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding) == [(None, "café", "né")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.csv",
            "id,source,summary\n1,a,b",
            r"no column for the AI's text.*Found: id, source, summary.\s.*--output-column",
        ),
        ("a.csv", "Ann Roe has had a cough for a week,b", "no column for the source.*nor for the AI.*Found 2 columns"),
        ("a.csv", "Chart Text,AI Draft\na,b", "Found: Chart Text, AI Draft"),
        ("a.csv", "transcript,summary\na,b", "Found: transcript, summary"),
        ("a.csv", "source,input,output\na,b,c", "more than one column.*--source-column"),
        ("a.csv", "source,output,output\na,b,c", "more than one column"),
        ("a.csv", 'source,output\na,b\n"c,d\ne,f', "a.csv, line 3: a quotation mark"),
        ("a.csv", "source,output\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.jsonl", '{"source": "a"}', "no column for the AI's text"),
        ("a.jsonl", "source,output", "no JSON object"),
        ("a.json", '[{"source": "a", "output": "b"}, {"source": ', "item 2"),
        ("a.json", "[]", "no rows"),
        ("a.json", '{"source": {"0": "a", "1": "b"}, "output": {"0": "c", "1": "d"}}', 'orient="records"'),
        ("a.json", '{"0": {"source": "a", "output": "b"}, "1": {"source": "c", "output": "d"}}', 'orient="records"'),
        ("a.json", '{"source": ["a", "b"], "output": ["c", "d"]}', 'orient="records"'),
        ("a.json", json.dumps({"train": ROWS, "test": ROWS}), "in 2 places"),
        ("a.json", json.dumps(ROWS[0] | {"drafts": ROWS}), "in 2 places"),
        ("a.json", '{"cases": [{"source": "a", "summary": "b"}]}', "Found: source, summary"),
        ("a.XLS", "text", "save it as .xlsx"),
        ("a.xlsx", "source,output", "not a .xlsx file"),
        ("a.parquet", "source,output", "not a .parquet file"),
        ("a.docx", "text", "Cannot tell the format"),
    ],
)
def test_bad_file_is_refused_with_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("a.csv", "source,output\none, two,three\na,b", "bad_row"),
        ("a.csv", "source,output\na,#NAME?\na,#1 is pain", "bad_row"),
        ("a.csv", "source,output,task\na,b,report2impresion\na,b,", "unknown_task"),
        ("a.jsonl", '{"source": "a", \n{"source": "a", "output": "b"}', "bad_row"),
        ("a.jsonl", '{"source": "\\ud83d", "output": "b"}\n{"source": "a", "output": "b"}', "bad_row"),
        ("a.json", '[5, {"source": "a", "output": "b"}]', "bad_row"),
    ],
)
def test_bad_row_spoils_only_itself(tmp_path, name, text, code):
    (tmp_path / name).write_text(text)
    bad, good = read_cases(tmp_path / name)
    assert (bad.problem.code, good.problem, good.row) == (code, None, 2)
    assert bad.problem.message.startswith(name)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_or_an_accent_is_not_garbled(tmp_path, encoding):
    record = '{"note": "He is well."}'
    for name, text in {
        "a.txt": "He is well.",
        "a.csv": "\nnote\nHe is well.",
        "a.json": record,
        "a.jsonl": record,
    }.items():
        (path := tmp_path / name).write_bytes(text.encode(encoding))
        with pytest.raises(UsageError, match="with --encoding"):
            list(read_notes(path))
        assert [note.text for note in read_notes(path, Layout(encoding=encoding))] == ["He is well."]
    with pytest.raises(UsageError, match="with --encoding"):
        read_pair(tmp_path / "a.txt", tmp_path / "a.txt")


@pytest.mark.parametrize(("make", "kind"), [(os.mkdir, "a folder"), (os.mkfifo, "a pipe")])
def test_what_is_not_a_file_is_refused(tmp_path, make, kind):
    make(tmp_path / "a.csv")
    with pytest.raises(UsageError, match=f"is {kind}"):
        read(tmp_path / "a.csv")


def test_value_below_many_formatted_empty_rows_is_read(tmp_path):
    empty = [f'<row r="{row}"><c r="A{row}" s="0"/></row>' for row in range(3, 15_000)]
    empty[5000] = '<row r="5003"><c r="A5003"><v>7</v></c><c r="XFD5003" s="0"/></row>'
    empty[10_000] = '<row r="10003"><c r="B10003" t="inlineStr"><is><t>_xD83D__xDE00_</t></is></c></row>'
    path = add_rows(workbook(tmp_path / "a.xlsx", cases=[["source", "output"], ["a", "b"]]), "".join(empty))
    assert read(path) == [(None, "a", "b"), (None, "7", ""), (None, "", "😀")]


def test_options_name_other_columns(tmp_path):
    path = write_csv(
        tmp_path / "a.csv", [{"Visit": "v1", "MRN": "0042", "transcript": "a", "summary": "b", "output": "c"}]
    )
    layout = Layout(
        source_column="transcript", output_column="summary", id_column="visit", keep=("mrn",), task="full-note"
    )
    (case,) = read_cases(path, layout)
    assert (case.id, case.source, case.output, case.task, case.kept) == ("v1", "a", "b", "full-note", {"mrn": "0042"})
    with pytest.raises(UsageError, match="status"):
        read_cases(path, Layout(keep=("status",)))


def test_workbook_with_two_fitting_sheets_needs_a_choice(tmp_path):
    header = ["id", "source", "output"]
    path = workbook(tmp_path / "a.xlsx", may=[header, [1.0, "a", "b"]], june=[header, [2, "😀" + "c" * 32_765, "d"]])
    with pytest.raises(UsageError, match="--sheet"):
        read(path)
    assert read(path, sheet="may") == [("1", "a", "b")]
    assert "size limit" in next(iter(read_cases(path, Layout(sheet="june")))).problem.message


def test_medval_bench_loads_through_datasets(tmp_path, monkeypatch):
    row = {
        "id": "q1",
        "task": "query2question",
        "input": "Is it safe?",
        "output": "Safe?",
        "physician_error_assessment": "None",
    }
    (folder := tmp_path / "stanfordmimi" / "MedVAL-Bench").mkdir(parents=True)
    assert list(load_medval_bench(write_csv(folder / "test.csv", [row]))) == [row]
    monkeypatch.chdir(tmp_path)  # `datasets` takes a folder of the hub name for the hub's repository.
    assert read("stanfordmimi/MedVAL-Bench") == [("q1", "Is it safe?", "Safe?")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "John Poe,MRN 004401,HIV positive\nAnn Poe,MRN 004402,Well"),
        ("a.csv", "Poe,Output,1200"),
        ("a.csv", "poe,hiv"),
        ("a.csv", "id,mrn004401"),
        ("a.txt", "Patient: John Poe, HIV positive."),
        ("a.jsonl", '{"John Poe": "Well."}'),
        ("a.json", json.dumps({"John Poe": ROWS, "004401": ROWS})),
    ],
)
def test_refusal_quotes_no_cell_or_key_that_could_be_a_patients(cli, name, text):
    Path(name).write_text(text)
    with pytest.raises(UsageError) as refusal:
        read(name)
    assert not re.search("poe|hiv|0044", str(refusal.value), re.I)


@pytest.mark.parametrize("sheet", [None, "absent"])
def test_refusal_names_no_sheet(cli, sheet):
    book = openpyxl.Workbook()
    for name in ("John Poe", "Ann Poe"):
        book.create_sheet(name).append(["source", "output"])
    book.save("a.xlsx")
    with pytest.raises(UsageError, match="sheet") as refusal:
        read("a.xlsx", sheet=sheet)
    assert "Poe" not in str(refusal.value)
