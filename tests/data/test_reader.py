import json

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import Layout, load_medval_bench, read_cases, read_notes
from data.numbering import read_numbered
from programs import UsageError
from tests.files import write_csv, write_jsonl

ROWS = [
    {"id": "007", "source": 'Café, "5 mg";\r\nthen\trest', "output": "None"},
    {"id": "007", "source": "NA", "output": "null"},
]
PLAIN = [("1", "Left effusion, small.", "Small left effusion.")]


def read(path, **layout):
    return [(case.id, case.source, case.output) for case in read_cases(path, Layout(**layout))]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", write_csv),
        ("a.jsonl", write_jsonl),
        ("a.JSON", lambda path, rows: path.write_text(json.dumps(rows, indent=1), encoding="utf-8-sig")),
        ("wrapped.json", lambda path, rows: path.write_text(json.dumps({"version": 1, "cases": rows}))),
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
        ("a.csv", "Ann Roe has had a cough for a week,b", "does not look like a header"),
        ("a.csv", "source,input,output\na,b,c", "more than one column.*--source-column"),
        ("a.csv", "source,output,output\na,b,c", "more than one column"),
        ("a.csv", 'source,output\na,b\n"c,d\ne,f', "a.csv, line 3: a quotation mark"),
        ("a.csv", "source,output\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.jsonl", '{"source": "a"}', "no column for the AI's text"),
        ("a.jsonl", "source,output", "no JSON object"),
        ("a.json", '[{"source": "a", "output": "b"}, {"source": ', "item 2"),
        ("a.json", "[]", "no rows"),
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
    path = workbook(tmp_path / "a.xlsx", may=[header, [1.0, "a", "b"]], june=[header, [2, "c" * 32_767, "d"]])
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


SENTENCES = {
    0: "He coughed for 1 week and 2 days.",
    1: "His pulse is",
    2: "88/min.",
    3: "3 tablets were given at 4 pm.",
}


@pytest.mark.parametrize("gap", ["\n", "\r\n", " "])
@pytest.mark.parametrize("with_text", [True, False])
def test_medec_numbering_is_kept_on_one_line_or_many(gap, with_text):
    numbered = gap.join(f"{number} {sentence}" for number, sentence in SENTENCES.items())
    assert read_numbered(numbered, " ".join(SENTENCES.values()) * with_text) == SENTENCES


def test_unnumbered_line_continues_its_sentence():
    numbered = "0 Labs show:\n1 mg of drug\nNa 140\n1 He is well."
    assert read_numbered(numbered, "Labs show: 1 mg of drug Na 140 He is well.") == {
        0: "Labs show:\n1 mg of drug\nNa 140",
        1: "He is well.",
    }


@given(
    st.lists(
        st.from_regex(r"[A-Z][a-z]{1,4}( [0-9]| [a-z]{1,4}){0,4} [a-z]\.", fullmatch=True), min_size=1, max_size=6
    ),
    st.sampled_from(" \n"),
)
def test_numbers_inside_sentences_never_shift_the_numbering(sentences, gap):
    numbered = gap.join(f"{number} {sentence}" for number, sentence in enumerate(sentences))
    assert read_numbered(numbered, " ".join(sentences)) == read_numbered(numbered) == dict(enumerate(sentences))


def test_plain_note_is_split_into_sentences(tmp_path):
    (tmp_path / "note.txt").write_text("Dr. Roe gave 0.5 mg b.i.d. for pain. It helped.")
    (note,) = read_notes(tmp_path / "note.txt")
    assert note.sentences == {0: "Dr. Roe gave 0.5 mg b.i.d. for pain.", 1: "It helped."}
