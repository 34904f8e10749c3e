import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import Layout, read_notes
from data.numbering import read_numbered
from tests.files import write_csv


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "sep=;\nnote\nPain, no fever."),
        ("a.csv", ',kind,text\n0,note,"Pain, no fever."'),
        ("a.csv", 'kind,form,text\nnote,text,"Pain, no fever."'),
        ("a.txt", "id\tnote\n1\tPain, no fever."),
    ],
)
def test_table_of_notes_gives_its_note(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    notes = read_notes(tmp_path / name, Layout(note_column="note" if name == "a.txt" else None))
    assert [(note.text, note.problem) for note in notes] == [("Pain, no fever.", None)]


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


def test_note_whose_numbered_sentences_lack_some_of_it_is_a_bad_row(tmp_path):
    rows = [{"text": text, "sentences": "0 No pain.\n1 Rest."} for text in ("No  pain . Rest", "No pain. Rest. Walk.")]
    whole, cut = read_notes(write_csv(tmp_path / "a.csv", rows))
    assert (whole.problem, cut.problem.code) == (None, "bad_row")


def test_plain_note_is_split_into_sentences(tmp_path):
    (tmp_path / "note.txt").write_text("Dr. Roe gave 0.5 mg b.i.d. for pain. It helped.")
    (note,) = read_notes(tmp_path / "note.txt")
    assert note.sentences == {0: "Dr. Roe gave 0.5 mg b.i.d. for pain.", 1: "It helped."}
