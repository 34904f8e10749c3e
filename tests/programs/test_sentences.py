from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs.sentences import split_sentences


def sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Seen by Dr. Okafor today.",
        "Seen by Dr. J. Okafor and Mrs. Lee.",
        "Take 0.5 mg b.i.d. with food.",
        "Take 5 mg p.o. BID for 3 days.",
        "Give 1 tab. q.4h. as needed.",
        "1. Continue aspirin.",
        "IMPRESSION: 1. Small effusion.",
        "Urine grew E. coli and C. Diff was negative.",
        "E. coli grew.",
        "Atelectasis vs. Pneumonia, e.g. Legionella.",
        "See bed no. 4 first.",
        "She was admitted on Monday with a three-day\r\nhistory of cough and of fever, and was given\nceftriaxone.",
        "She was seen by\nCardiology.",
        "no full stop",
    ],
)
def test_one_sentence_stays_whole(text):
    assert sentences(text) == [text]


@pytest.mark.parametrize(
    ("parts", "separator"),
    [
        (["No fever.", "Any cough?", "Yes!"], " "),
        (["Take 5 mg b.i.d.", "Recheck in a week."], " "),
        (["He has hepatitis B.", "Continue tenofovir."], " "),
        (["History of MS.", "Walks unaided."], " "),
        (["Pain score: 4.", "TSH is 2.", "Stable."], " "),
        (["1. Effusion.", "2. No pneumothorax."], " "),
        (["No effusion.", "Heart size is normal."], ""),
        (["[doctor] any pain ?", "[patient] no", "[doctor] good .", "see you soon ."], " "),
        (["Plan:", "- aspirin 81 mg every morning with a glass of water", "- atorvastatin", "• walk daily"], "\r\n"),
        (["| Drug | Dose |", "|---|---|", "| aspirin | 81 mg |"], "\n"),
        (["aspirin 81 mg", "metformin 500 mg"], "\n"),
        (["Café 😀 visit went well and the patient was pleased with", "next paragraph"], "\n\n"),
    ],
)
def test_sentences_bullets_rows_and_turns_are_split(parts, separator):
    assert sentences(separator.join(parts)) == parts


@given(st.text() | st.lists(st.sampled_from([*"aB1.?:|- \n\r\t", "Dr.", "[doctor]", "😀"])).map("".join))
def test_spans_are_ordered_trimmed_and_lose_nothing(text):
    spans = split_sentences(text)
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    assert all(piece and piece == piece.strip() for piece in sentences(text))
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize("piece", [".", " ", "a", "Dr. ", "a.", "and\n"])
def test_a_huge_run_of_one_piece_is_at_most_one_sentence(piece):
    assert len(split_sentences(piece * 20_000)) <= 1
