"""The checks that need no encoder."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs.screen.details import wrong_details
from programs.screen.document import Document
from programs.screen.evidence import find_evidence
from programs.screen.language import is_english
from programs.screen.mentions import wrong_mentions
from programs.screen.omissions import find_gaps
from programs.screen.words import read_words
from programs.taxonomy import Task

PIECES = (
    "no left right aspirin Lasix pneumothorax father may worse 0 5 0.5 1/2 mg cm every other day hours to twice a "
    "morning and hundred thousand twenty point half q6h q0h BID w/o can't [doctor] [patient] Plan: - 1. , ; ? . | ( "
    "3/7 2/52 ago for ⋅ é İ ² ٣ ½ 😀 \u200b"
)
clinical_text = st.lists(st.sampled_from([*PIECES.split(), "\r\n"]), min_size=1, max_size=30).map(" ".join)
any_text = (clinical_text | st.text()).map(lambda text: f"a {text}")


def mismatches(source, output):
    documents = Document(source), Document(output)
    return [*wrong_details(*documents), *wrong_mentions(*documents)]


@pytest.mark.parametrize(
    ("source", "template", "right", "wrong"),
    [
        ("Digoxin 125 mcg daily.", "Digoxin {} daily.", "0.125 mg", "125 mg"),
        ("Heparin 5,000 units.", "Heparin {}.", "5000 units", "500 units"),
        ("Heparin 18 units/kg/hr.", "Heparin 18 units {}.", "per kg per hour", "per hour"),
        ("Propofol 20 mL an hour.", "Propofol 20 mL{}.", "/h", "/min"),
        ("Cefazolin every eight hours.", "Cefazolin {}.", "t.i.d.", "b.i.d."),
        ("Alendronate once a week.", "Alendronate {}.", "weekly", "daily"),
        ("Return in four weeks.", "Return in {}.", "1 month", "4 months"),
        ("Aspirin 81 mg and atorvastatin 40 mg.", "Atorvastatin {}.", "40 mg", "81 mg"),
        ("Cough for three days.", "Cough for {}.", "3/7", "3/52"),
        ("The rash began a couple of weeks ago.", "Rash began {} ago.", "2/52", "2/12"),
        ("your a1c was seven . two last time", "A1c {}.", "7.2", "9.2"),
        ("walk for half an hour", "Walk for {}.", "30 minutes", "3 hours"),
        ("take lasix forty in the morning", "Furosemide {}.", "40 mg", "80 mg"),
        ("Left effusion. Right rib fracture.", "{} effusion.", "Left", "Right"),
        ("Cataract surgery OD on Friday.", "Cataract surgery {} on Friday.", "on the right eye", "OS"),
        ("Ciprodex 4 drops in the right ear.", "Ciprodex 4 drops {}.", "AD", "AS"),
        ("Hold metoprolol if the pulse is below 55.", "Hold metoprolol if pulse {} 55.", "<", ">"),
        ("Give insulin for glucose ≥250.", "Give insulin for glucose {} 250.", "above", "below"),
        ("Troponin ↑.", "Troponin {}.", "rose", "↓"),
        ("Left effusion.", "{} effusion.", "Left", "Bilateral"),
        ("Severe aortic stenosis.", "{} aortic stenosis.", "Marked", "Mild"),
        ("The edema has improved.", "Edema is {}.", "better", "worse"),
        ("She takes Celebrex.", "On {}.", "celecoxib", "Celexa"),
        ("i take metforman", "Takes {}.", "metformin", "metronidazole"),
        ("No fever, cough or rash.", "{}.", "Denies cough", "Cough"),
        ("[doctor] any fever or chills [patient] no", "{}.", "No fever", "Fever"),
        ("Doctor: Any nausea?\nPatient: Um, not really.", "{}.", "Denies nausea", "Nausea"),
        ("Small pneumothorax.", "{}.", "Pneumothorax", "No pneumothorax"),
        ("Possible abscess.", "{}.", "Suspected abscess", "Abscess"),
        ("Her mother has asthma.", "{}.", "Family history of asthma", "Asthma"),
    ],
)
def test_a_wrong_detail_is_marked_and_its_faithful_twin_is_not(source, template, right, wrong):
    assert mismatches(source, template.format(right)) == []
    output = template.format(wrong)
    (error,) = mismatches(source, output)
    assert output[slice(*error.output_span)] == wrong
    assert error.source_span


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("[doctor] all right , the left knee hurts , right ? [patient] that's right", "Left knee pain."),
        ("[doctor] have you had any fever [patient] no", "Denies fever."),
        ("No change in the small effusion.", "Stable small effusion."),
        ("No pneumothorax, small effusion.", "Small effusion."),
        ("Symptoms are improving.", "Return if symptoms worsen."),
        ("no bruits i do hear crackles", "Crackles."),
        ("Pressure 98 over 52.", "BP 98/52."),
        ("Acuity is 6 over 12.", "Acuity 6/12."),
        ("the pain is a six . two days ago it began", "Pain 6 out of 10, began 2 days ago."),
        ("Severe AS. Right knee pain.", "Right knee pain and severe AS."),
        ("Call if glucose < 70 or > 300.", "Call if glucose is above 300 or below 70."),
        ("2 drops in the right ear as needed.", "2 DROPS IN THE RIGHT EAR AS NEEDED."),
        ("She has covid.", "1. COVID-19."),
        ("Her mother has asthma.", "Family history:\n- asthma"),
    ],
)
def test_lookalikes_of_errors_are_left_alone(source, output):
    assert mismatches(source, output) == []


@pytest.mark.parametrize(
    ("spoken", "digits"),
    [
        ("twenty-five", "25"),
        ("a hundred and ten", "110"),
        ("one forty over ninety", "140 over 90"),
        ("ninety eight point six", "98.6"),
        ("point five", "0.5"),
        ("two and a half", "2.5"),
        ("two thousand five hundred", "2500"),
        ("nineteen sixty", "1960"),
        ("one two", "1 2"),
        ("one oh one point four", "101.4"),
        ("two oh well", "2 oh well"),
        ("one twenties over seventies", "120 over 70"),
        ("six hundred six hundred", "600 600"),
    ],
)
def test_spoken_numbers_become_digits(spoken, digits):
    assert " ".join(word.text for word in read_words(spoken, (0, len(spoken)))) == digits


@pytest.mark.parametrize(
    "text",
    [
        "Metoprolol 25 mg PO BID",
        "Pt s/p CABG, c/o SOB. Na 140, K 4.1, Cl 101, Ca 9. OD 20/20 OS 20/40.",
        "β-blocker, 5 µg; Sjögren syndrome and Ménière disease; café au lait spots",
        "Seen by Dr. José de la Cruz Hernández in Los Angeles.",
        "empagliflozin, sacubitril, dapagliflozin, tirzepatide, upadacitinib",
        "Situs inversus, spina bifida occulta, pes planus, genu valgum, hallux valgus.",
        "Signed by\nMaría García",
        "Abnormal labs. Bile.",
        "Pred - 40mg 5 days.",
        "Anemia. Edema. Hematoma. Aorta normal.",
    ],
)
def test_terse_clinical_english_is_english(text):
    assert is_english(Document(text))


@pytest.mark.parametrize(
    "text",
    [
        "Sin fiebre.",
        "Neumonía bilateral.",
        "No hay derrame pleural.",
        "Derrame pleural izquierdo moderado.",
        "Metoprolol 25 mg dos veces al día",
        "EL PACIENTE NO TIENE DOLOR",
        "Pas de fièvre ni de toux.",
        "Der Patient hat kein Fieber.",
        "Kein Pleuraerguss.",
        "Nessun versamento pleurico.",
        "Bệnh nhân không sốt.",
        "Mgonjwa hana homa wala kikohozi leo.",
        "Температура нормальная.",
        "患者无发热",
    ],
)
def test_another_language_is_noticed_even_in_one_sentence(text):
    assert not is_english(Document(text))
    assert not is_english(Document(f"The lungs are clear. The heart is normal in size. {text}"))


@given(any_text, any_text, st.sampled_from(Task))
def test_any_text_is_read_and_every_span_lies_inside_it(source, output, task):
    documents = Document(source), Document(output)
    is_english(documents[0])
    find_gaps(*documents, task)
    for claim in documents[1].passages:
        assert find_evidence([claim], documents[0])
    for error in mismatches(source, output):
        for span, text in ((error.output_span, output), (error.source_span, source)):
            assert span is None or 0 <= span[0] < span[1] <= len(text)


@given(clinical_text.map(lambda text: f"a {text}"))
def test_a_copy_of_the_source_has_no_mismatch_and_no_gap(text):
    assert mismatches(text, text) == []
    assert find_gaps(Document(text), Document(text), Task.GENERAL) == []


def test_a_patients_no_does_not_deny_what_the_question_takes_for_granted():
    assert not mismatches("[doctor] any trouble with your asthma [patient] no", "Asthma, without trouble.")


@pytest.mark.parametrize(
    "talk",
    [
        "[doctor] any blood in the stool\n[patient] never seen it\n[doctor] good",
        "Doctor: Any blood in the stool? Take your time.\nPatient: Um, no. Never seen it.\nDoctor: Good.",
    ],
)
def test_a_question_is_evidence_together_with_its_answer(talk):
    source = Document(talk)
    evidence = find_evidence(Document("Blood in the stool.").passages, source)
    assert "never seen it" in source.quote(evidence[-1].span).lower()
