"""Every reader gives the clean file's result for a file as people save it, or says what is wrong."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest

from data import Layout, read_bank, read_cases, read_labelled_cases, read_labelled_notes, read_notes
from data.options import Bank
from data.stored import StoredRun
from finetune.synthesis.overlap import overlapping
from optimizers import Calibration
from optimizers.audit import read_sample
from programs import Correction, UsageError
from tests.files import write_csv, write_jsonl
from tests.workbooks import workbook

TEXT = 'Café au lait spots; "six" of them, on the trunk.'
VERDICT = {"row": "1", "case_hash": "abc", "id": "007", "status": "checked", "decided_by": "x", "reason": ""} | {
    "task": "general",
    "risk_level": "2",
    "p_unsafe": "0.25",
    "needs_review": "false",
    "errors": json.dumps([{"category": "other", "explanation": TEXT}], ensure_ascii=False),
}
CORRECTION = {"row": "1", "case_hash": "abc", "status": "checked", "decided_by": "x", "error_flag": "1"} | {
    "sentence_id": "0",
    "corrected_sentence": TEXT,
}


def audited(path):
    return read_sample(StoredRun(write_csv("run.csv", [VERDICT])).results(), path, Layout(), False)


READERS = {
    "cases": ({"id": "007", "source": TEXT, "output": "None"}, lambda path: list(read_cases(path))),
    "notes": ({"note": TEXT}, lambda path: list(read_notes(path))),
    "labels": ({"source": TEXT, "output": "NA", "risk_level": "3"}, read_labelled_cases),
    "note labels": (
        {"text": TEXT, "error_flag": "1", "error_sentence_id": "0", "corrected_sentence": "Two."},
        read_labelled_notes,
    ),
    "rater": ({"row": "1", "label": "2", "remark": TEXT}, lambda path: read_labelled_cases(path, None, False)),
    "audit": (
        {"row": "1", "risk_level": "4", "review": "audit", "audit_size": "3", "audit_place": "2", "remark": TEXT},
        audited,
    ),
    "bank": (
        {"question": TEXT, "options": '["gout", "NF1"]', "answer": "B"},
        lambda path: Bank(path).keywords()["bank"].questions,
    ),
    "exclusions": ({"source": TEXT}, lambda path: overlapping([TEXT, "source"], [path])),
    "verdicts": (VERDICT, lambda path: StoredRun(path).results()),
    "corrections": (CORRECTION, lambda path: StoredRun(path).results()),
}
every_reader = pytest.mark.parametrize("reader", READERS)


def table(*rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def in_german_excel(cell):
    return {"0.25": "0,25", "false": "FALSE"}.get(cell, cell)


FORMS = {
    "semicolons": lambda names, cells: table(names, map(in_german_excel, cells), delimiter=";"),
    "tabs": lambda names, cells: table(names, cells, delimiter="\t", lineterminator="\n"),
    "mark and quotes": lambda names, cells: "\ufeff" + table(names, cells, quoting=csv.QUOTE_ALL),
    "other spelling": lambda names, cells: table([name.replace("_", " ").title() + " " for name in names], cells),
    "blank rows and columns": lambda names, cells: table([*names, ""], [], [*cells, ""], [" ", ""]),
    "title": lambda names, cells: table(["Export of March"], [], names, cells),
    "joined to an empty export": lambda names, cells: "\ufeff" + table(names, cells) + "\ufeff" + table(names),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@every_reader
def test_each_form_reads_as_the_clean_file(reader):
    row, read = READERS[reader]
    clean = read(write_csv("a.csv", [row]))
    for form, save in FORMS.items():
        Path("a.csv").write_bytes(save(list(row), list(row.values())).encode())
        assert read(Path("a.csv")) == clean, form
    if reader not in ("verdicts", "corrections"):
        numbers = [int(cell) if len(cell) == 1 and cell.isdigit() else cell for cell in row.values()]
        assert read(workbook(Path("a.xlsx"), data=[["Export"], list(row), numbers])) == clean


@every_reader
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encoding_is_refused_with_a_way_out_that_applies(reader, encoding):
    row, read = READERS[reader]
    Path("a.csv").write_bytes(table(row, row.values()).encode(encoding))
    takes_option = reader not in ("bank", "exclusions", "verdicts", "corrections")
    with pytest.raises(UsageError, match="with --encoding" if takes_option else "--encoding does not apply"):
        read(Path("a.csv"))


def test_banks_options_must_be_texts():
    row = {"question": TEXT, "options": [{"key": "A", "value": "gout"}], "answer": "A"}
    with pytest.raises(UsageError, match=r"line 1: the options .* of texts"):
        read_bank(write_jsonl("a.jsonl", [row]))


def test_codec_that_is_not_for_text_is_refused():
    with pytest.raises(UsageError, match="no encoding called"):
        list(read_cases(write_csv("a.csv", [READERS["cases"][0]]), Layout(encoding="hex")))


def test_joined_jsonl_files_keep_their_marks_and_lose_no_row():
    Path("a.jsonl").write_bytes('\ufeff{"source": "a", "output": "b"}\r\n\r\n'.encode() * 2)
    assert [(case.source, case.problem) for case in read_cases("a.jsonl")] == [("a", None)] * 2


@pytest.mark.parametrize("number", ["7", " 7 ", "7.0", "7,00"])
def test_whole_numbers_are_read_as_spreadsheets_write_them(number):
    row = {"row": number, "error_flag": "1,0", "sentence_id": number, "corrected_sentence": "Two."}
    (label,) = read_labelled_notes(write_csv("a.csv", [row]), None, False)
    assert (label.stated_row, label.label.sentence_id) == (7, 7)


@pytest.mark.parametrize("answer", ["NF1", "B", "b", "B.", "(b)", "E", "1"])
def test_banks_letter_is_its_option_or_is_refused(answer):
    path = write_csv("a.csv", [READERS["bank"][0] | {"answer": answer}])
    if answer in ("E", "1"):
        with pytest.raises(UsageError, match=r"line 2: .* names no option"):
            read_bank(path)
    else:
        assert read_bank(path).questions[0].answer == "NF1"


@pytest.mark.parametrize(
    ("field", "cell"), [("needs_review", "FALSCH"), ("errors", TEXT), ("errors", "[" * 10**5)], ids=range(3)
)
def test_damaged_result_names_its_line_and_field_and_quotes_nothing(field, cell):
    with pytest.raises(UsageError, match=rf"^a.csv, line 2: this is not a verdict record: it has no valid {field}.$"):
        StoredRun(write_csv("a.csv", [VERDICT | {field: cell}])).results()


def test_carried_column_is_not_taken_for_a_field():
    (verdict,) = StoredRun(write_csv("a.csv", [VERDICT | {"Status": "signed", "error_flag": "no"}])).results()
    assert verdict.model_extra == {"Status": "signed", "error_flag": "no"}
    assert StoredRun(write_jsonl("a.jsonl", [CORRECTION | {"needs_review": "yes"}])).kind is Correction


def test_calibration_saved_by_notepad_opens_or_says_how_to_save_it():
    fields = {"validator": "é", "threshold": 0.1, "max_miss": 0.05, "confidence": 0.9, "prevalence": 0.1}
    hashes = dict.fromkeys(["validator_hash", "results_sha256", "labels_sha256"], "abc")
    calibration = Calibration(**fields, **hashes, counts={}, tasks=[], per_1000={})
    Path("a.json").write_text(calibration.model_dump_json(indent=2), "utf-8-sig", newline="\r\n")
    assert Calibration.read("a.json") == calibration
    Path("a.json").write_text(calibration.model_dump_json(), "utf-16")
    with pytest.raises(UsageError, match="save it as UTF-8"):
        Calibration.read("a.json")


def test_workbook_damaged_anywhere_is_read_or_refused():
    whole = workbook(Path("a.xlsx"), data=[["source", "output"], ["a", "b"]]).read_bytes()
    for place in range(0, len(whole), 101):
        Path("a.xlsx").write_bytes(whole[:place] + b"\xff" + whole[place + 1 :])
        with suppress(UsageError):
            assert [case.source for case in read_cases("a.xlsx")] == ["a"]
