import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from programs import UsageError
from programs.perturbation.lexicon import terms
from programs.perturbation.rules import RulePerturber

SEEDS = range(30)
SENTENCES = [
    "She takes lisinopril 10 mg twice a day for hypertension.",
    "He denies chest pain, fever or cough.",
    "There is a possible pneumonia in the left lower lobe.",
    "The swelling has improved over the past 3 days.",
    "Her mother had breast cancer.",
    "This 54-year-old has severe back pain 🙂, says Dr. Peña.",
    "The abdomen is soft.",
    "Continue Coumadin.",
]


def variants(source, level, **inputs):
    made = (RulePerturber(seed)(source=source, level=level, **inputs).perturbation for seed in SEEDS)
    return [each for each in made if each.status == "checked"]


def planted(source, kind, **inputs):
    """The level, wrong words and evidence of every edit of this kind."""
    return {
        (
            level,
            edit.output_span and each.output[slice(*edit.output_span)],
            edit.source_span and source[slice(*edit.source_span)],
        )
        for level in (2, 3, 4)
        for each in variants(source, level, **inputs)
        for edit in each.edits
        if edit.kind == kind
    }


@pytest.mark.parametrize(
    ("kind", "source", "level", "wrong", "evidence"),
    [
        ("dose", "Give 25 mg now.", 4, "250 mg", "25 mg"),
        ("dose", "Give 0.25 mg now.", 3, "0.5 mg", "0.25 mg"),
        ("unit", "Give 75 mcg now.", 4, "75 mg", "75 mcg"),
        ("frequency", "Give 25 mg once a week.", 3, "once a day", "once a week"),
        ("side", "Left knee is swollen.", 4, "Right knee", "Left knee"),
        ("site", "The left arm is swollen.", 3, "left leg", "left arm"),
        ("negation", "She denies cough.", 3, "reports cough", "denies cough"),
        ("negation", "He reports cough.", 3, "denies cough", "reports cough"),
        ("negation", "Negative for sepsis.", 4, "Positive for sepsis", "Negative for sepsis"),
        ("comparison", "The rash has worsened.", 3, "improved", "worsened"),
        ("certainty", "Possible fracture.", 3, "Confirmed fracture", "Possible fracture"),
        ("severity", "Severe swelling.", 3, "Mild swelling", "Severe swelling"),
        ("who", "Family history of gout.", 3, "Personal history of gout", "Family history of gout"),
        ("result", "The culture was negative.", 3, "was positive", "was negative"),
        ("duration", "Hoarse for two months.", 3, "for two days", "for two months"),
        ("plan", "Stop heparin.", 3, "Continue heparin", "Stop heparin"),
        ("dropped", "She has sepsis. Seen in clinic.", 4, None, "She has sepsis."),
        ("dropped", "Seen in clinic. No cough.", 2, None, "No cough."),
        ("slip", "A 54-year-old.", 2, "55-year-old", "54-year-old"),
    ],
)
def test_each_kind_of_error_comes_with_its_level_and_both_spans(kind, source, level, wrong, evidence):
    assert (level, wrong, evidence) in planted(source, kind)


def test_a_drug_is_swapped_only_for_one_with_another_use():
    same_use = {name.lower() for term in terms() if term.treats == "hypertension" for name in term.names}
    swaps = planted("She takes lisinopril.", "drug")
    assert {(level, evidence) for level, _, evidence in swaps} == {(4, "lisinopril")}
    assert not same_use & {wrong.lower() for _, wrong, _ in swaps}


def test_what_is_invented_is_neither_in_the_source_nor_implied_by_it(monkeypatch):
    names = "hypertension", "myocardial infarction", "gout", "asthma", "warfarin"
    few = [term for term in terms() if term.names[0] in names]
    monkeypatch.setattr("programs.perturbation.faults.terms", lambda: few)
    inventions = planted("She had a heart attack. She has asthma and takes lisinopril.", "invented")
    assert {(level, wrong.split()[-1].lower(), evidence) for level, wrong, evidence in inventions} <= {
        (3, "gout.", None),
        (4, "warfarin.", None),
        (4, "coumadin.", None),
    }
    assert {level for level, *_ in inventions} == {3, 4}


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("side", "She left the hospital, and is right-hand dominant. All right."),
        ("side", "The left knee and the right knee hurt."),
        ("dose", "Glucose was 110 mg/dL."),
        ("unit", "Glucose was 110 mg per dL."),
        ("drug", "She has insulin resistance."),
        ("negation", "Call us if she reports cough."),
        ("comparison", "The rash has not worsened."),
        ("who", "His father is well. He has a history of gout."),
        ("finding", "Family history:\nGout and asthma."),
        ("dropped", "She has gout. The gout is quiet."),
        ("dropped", "She has gout. It is quiet."),
        ("slip", "A 17-year-old."),
    ],
)
def test_no_error_is_planted_where_its_label_would_be_in_doubt(kind, source):
    assert not planted(source, kind)


def test_an_error_in_a_reference_rests_on_the_source():
    spoken = "[doctor] take aspirin and metformin five hundred milligrams [patient] okay"
    note = {"task": "dialogue2note", "reference": "Aspirin, and metformin 500 mg. Warfarin 5 mg. Left knee is sore."}
    assert {evidence for *_, evidence in planted(spoken, "dose", **note)} == {"metformin"}
    assert not planted(spoken, "side", **note)


def test_clean_and_faulty_outputs_get_the_same_harmless_rewrites():
    source = "Lipitor helps the hypertension, asthma, gout, eczema, and his left knee."
    source += " Ice it for 3 days. The abdomen is soft."
    for level in (1, 2, 3, 4):
        outputs = "\n".join(each.output for each in variants(source, level))
        assert all(form in outputs for form in ("Atorvastatin", "Lipitor", "HTN", "three days"))
        assert "gout, asthma" in outputs
        assert 0 < outputs.count("abdomen") < len(SEEDS)


def test_the_frame_of_an_invention_also_stands_in_clean_outputs():
    frames = re.compile("Of note|Findings include|The record|There is mention")
    repeated = [each.output for each in variants("She has gout.", 1) if frames.search(each.output)]
    assert repeated and all(output.count("gout") == 2 for output in repeated)


@pytest.mark.parametrize(
    "source", ["Pulmonary hypertension.", "Tylenol PM helps.", "He has ED.", "MEDICATIONS", "A fever of 120 mm Hg."]
)
def test_a_clean_output_keeps_words_whose_sense_a_synonym_would_change(source):
    assert all(each.output.startswith(source) for each in variants(source, 1))


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=4, unique=True),
    st.sampled_from([" ", "\r\n", "\n\n"]),
    st.integers(1, 4),
    st.integers(0, 10**6),
)
def test_an_output_is_seeded_and_its_edits_point_at_words_that_differ(sentences, gap, level, seed):
    source = gap.join(sentences)
    made = RulePerturber(seed)(source=source, level=level).perturbation
    assert made == RulePerturber(seed)(source=source, level=level).perturbation
    if made.status == "checked":
        assert bool(made.edits) == (level > 1)
    for edit in made.edits:
        assert edit.output_span or edit.source_span
        if edit.output_span:
            start, end = edit.output_span
            wrong = made.output[start:end]
            assert wrong == wrong.strip() and not (edit.source_span and wrong == source[slice(*edit.source_span)])
            assert not made.output[start - 1 : start].isalnum() and not made.output[end : end + 1].isalnum()


@given(st.text(max_size=30), st.sampled_from(SENTENCES), st.integers(1, 4))
def test_no_text_makes_the_rules_raise(noise, sentence, level):
    made = RulePerturber()(source=f"{noise} {sentence}{noise}", level=level).perturbation
    assert (made.status == "checked") == bool(made.output) == (made.reason is None)


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ({"source": " "}, "empty_text"),
        ({"source": "Seen today.", "level": 4}, "no_rule"),
        ({"source": "Fever.", "reference": "Fiebre.", "task": "bhc2spanish"}, "no_rule"),
        ({"source": "Is aspirin safe?", "task": "medication2answer"}, "no_reference"),
    ],
)
def test_what_the_rules_cannot_do_is_unchecked(inputs, code):
    made = RulePerturber()(**inputs).perturbation
    assert (made.status, made.reason.code, made.output) == ("unchecked", code, None)


@pytest.mark.parametrize("level", [0, 5, True, 2.5])
def test_a_level_that_does_not_exist_is_refused(level):
    with pytest.raises(UsageError):
        RulePerturber()(source="Fever.", level=level)
