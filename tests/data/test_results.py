import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.results import format_of
from data.splits import split, twins
from programs import Correction, Verdict
from programs.records import Error, Reason
from tests.notes import pairs

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1) | st.sampled_from(
    ["=1+1", "'=1", "-5", "@a", " =x", "\t1", "007", "None", "<script>"]
)


def written(folder, suffix, results):
    path = folder / f"results{suffix}"
    with path.open("w", encoding=format_of(path).encoding, newline="") as file:
        write = format_of(path).writer(file)
        for result in results:
            write(None, result)
    return path


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@given(TEXT)
def test_results_read_back_to_the_same_records(tmp_path_factory, suffix, text):
    shared = {"case_hash": "1e5", "decided_by": "test"}
    error = Error(category="other", explanation=text, output_span=(0, 1))
    failed = shared | {"status": "unchecked", "reason": Reason(code="timeout", message=text), "mrn": ""}
    checked = shared | {"status": "checked", "id": text, "reasoning": text, "mrn": text}
    for results in (
        [
            Verdict(**checked, task="general", risk_level=2, p_unsafe=0.1, needs_review=False, errors=[error]),
            Verdict(**failed, task="full-note", needs_review=True),
        ],
        [Correction(**checked, error_flag=0, sentence_id=-1, corrected_sentence=text), Correction(**failed)],
    ):
        path = written(tmp_path_factory.getbasetemp(), suffix, results)
        assert list(format_of(path).read(path, type(results[0]))) == results


@pytest.mark.parametrize("text", ["=HYPERLINK(1)", "+1", "-1+1", "@SUM(1)", " =1", "\t=1", "\r=1"])
def test_formula_stays_text_in_csv(tmp_path, text):
    result = Correction(
        case_hash="a", decided_by="a", status="checked", error_flag=1, id=text, corrected_sentence=text, mrn=text
    )
    with written(tmp_path, ".csv", [result]).open(newline="", encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert row["id"] == row["corrected_sentence"] == row["mrn"] == f"'{text}"


@given(st.integers())
def test_split_is_seeded_and_keeps_twins_together(seed):
    rows = [(pair["note_id"], pair[side]) for pair in pairs(10) for side in ("incorrect_note", "correct_note")]
    groups = [number // 2 for number in range(20)]
    parts = split(rows, groups, [0.6, 0.2, 0.2], seed)
    assert parts == split(rows, groups, [0.6, 0.2, 0.2], seed)
    assert sorted(row for part in parts for row in part) == sorted(rows)
    assert [len({name for name, _ in part}) for part in parts] == [6, 2, 2]


def test_twins_are_found_by_their_text():
    texts = [pair[side] for pair in pairs(3) for side in ("incorrect_note", "correct_note")]
    assert twins([*texts, "", "", "Short."]) == [0, 0, 1, 1, 2, 2, 3, 4, 5]
