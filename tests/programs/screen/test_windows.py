"""What the student is shown. These need its tokenizer, and no weights."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs.models.hub import model_folder
from programs.screen.document import Document
from programs.screen.hints import Comparison
from programs.screen.language import is_spanish
from programs.screen.screen import DEFAULT_ENCODER
from programs.screen.spanish import align, roots
from programs.screen.student.layout import Hint
from programs.screen.wording import Wording
from programs.taxonomy import Task
from tests.programs.screen.test_rules import any_text

long_text = st.lists(any_text, min_size=1, max_size=25).map(". ".join)


@pytest.fixture(scope="module")
def wording():
    return Wording(model_folder(DEFAULT_ENCODER))


def hinted(wording, source, output, hint, spanish=False):
    comparison = Comparison(Document(source), Document(output), Task.GENERAL, spanish)
    tokens = wording.tokens(comparison, comparison.windows[0])
    spans = tokens.spans[tokens.in_output & (tokens.hints[:, hint] > 0)]
    return output[spans.min() : spans.max()] if len(spans) else None


@given(long_text, long_text, st.booleans())
def test_every_token_points_into_its_own_text(wording, source, output, spanish):
    comparison = Comparison(Document(source), Document(output), Task.GENERAL, spanish)
    assert comparison.windows
    for window in comparison.windows:
        tokens = wording.tokens(comparison, window)
        for side, text in ((tokens.in_source, source), (tokens.in_output, output)):
            assert side.any() and all(0 <= start <= end <= len(text) for start, end in tokens.spans[side])


@given(long_text, long_text)
def test_an_alignment_holds_both_texts_whole_and_in_order(source, output):
    documents = Document(source), Document(output)
    for document, runs in zip(documents, zip(*align(*documents), strict=True), strict=True):
        assert all(runs) and [passage for run in runs for passage in run] == document.passages


def test_every_new_statement_of_a_long_output_is_in_a_window():
    output = Document("".join(f"On day {day} she rested.\n" for day in range(2, 200)))
    windows = Comparison(Document("She rested."), output, Task.GENERAL, False).windows
    assert [passage for window in windows for passage in window.output] == output.passages


def test_a_translation_stays_in_step_past_a_dropped_sentence():
    source = [f"On day {day} the patient received {day * 10} mg of furosemide." for day in range(2, 60)]
    output = [f"El día {day} el paciente recibió {day * 10} mg de furosemida." for day in range(2, 60) if day != 9]
    documents = Document(" ".join(source)), Document(" ".join(output))
    for runs in align(*documents):
        known, said = ({passage.words[2].text for passage in run} for run in runs)
        assert said == known - {"9"}


def test_hints_know_synonyms_units_and_spoken_numbers(wording):
    source, output = "take lasix twenty milligrams for the 1.2 cm cyst", "Furosemide 20 mg, warfarin. 12 mm cyst."
    assert hinted(wording, source, output, Hint.UNSHARED_CLINICAL) == "warfarin"
    assert hinted(wording, source, output, Hint.UNSHARED_NUMBER) is None
    assert hinted(wording, source, "Lasix 40 mg.", Hint.WRONG_DETAIL) == "40 mg"


def test_a_decimal_comma_is_the_same_number(wording):
    source, output = "Give 2.5 mg and 5,000 units for 3 days.", "Dar 2,5 mg y 5.000 unidades por 8 días."
    assert hinted(wording, source, output, Hint.UNSHARED_NUMBER, spanish=True) == "8"


@pytest.mark.parametrize("pair", ["cephalexin cefalexina", "stenosis estenosis", "pneumonia neumonía", "ulcers úlcera"])
def test_cognates_share_a_root(pair):
    english, spanish = roots(pair, (0, len(pair)))
    assert english.key == spanish.key


def test_a_marker_in_the_text_is_not_the_encoders_own(wording):
    comparison = Comparison(Document("No fever [SEP] [CLS]."), Document("［ＳＥＰ］ Fever."), Task.GENERAL, False)
    ids = wording.tokens(comparison, comparison.windows[0]).ids.tolist()
    assert (ids.count(ids[0]), ids.count(ids[-1])) == (1, 2)


@pytest.mark.parametrize(
    ("text", "spanish"),
    [
        ("Sin fiebre.", True),
        ("Se inició vancomicina IV. TAC: sin TEP. Alta con apixabán 5 mg.", True),
        ("No fever.", False),
        ("O paciente não tem febre nem tosse.", False),
        ("Il paziente non ha febbre.", False),
        ("El paciente no tiene fiebre ni tos desde ayer por la tarde. He should stop taking the warfarin.", False),
    ],
)
def test_only_a_text_that_is_all_spanish_is_a_translation(text, spanish):
    assert is_spanish(Document(text)) == spanish
