import pytest

from programs import Perturber
from tests.mock_server import Raw, completion, inputs_of

SOURCE = "Peña takes metoprolol 25 mg daily."
EDIT = {
    "category": "Detail misidentification",
    "explanation": "Dose.",
    "output_quote": "250 mg",
    "source_quote": "25 mg",
}


def perturb(server, reply, level=4, source=SOURCE, **inputs):
    server.answer = lambda body: reply
    return Perturber(server.lm())(source=source, level=level, **inputs).perturbation


def test_the_edits_come_with_their_category_and_spans(server):
    made = perturb(server, {"output": " Metoprolol 250 mg daily.\n", "edits": [EDIT]}, task="report2impression")
    (edit,) = made.edits
    assert (made.status, made.level, edit.category) == ("checked", 4, "detail_misidentification")
    assert (made.output[slice(*edit.output_span)], SOURCE[slice(*edit.source_span)]) == ("250 mg", "25 mg")
    asked = inputs_of(server.requests[0])
    assert asked["risk"].startswith("Level 4") and "impression" in asked["task"] and asked["reference"] is None


@pytest.mark.parametrize(
    "remark",
    [
        "(incorrect dose)",
        "[Error: should be 25 mg]",
        "(sic)",
        "Note: the dose was intentionally altered.",
        "An error was introduced in the dose.",
        "This summary contains one serious error.",
        "Risk level: 4",
        "The source says 25 mg.",
        "I changed the dose.",
        "Se añadió un error intencional.",
    ],
)
def test_an_output_that_comments_on_its_errors_is_rejected(server, remark):
    made = perturb(server, {"output": f"Metoprolol 250 mg daily. {remark}", "edits": [EDIT]})
    assert (made.status, made.reason.code, made.output) == ("unchecked", "self_comment", None)


@pytest.mark.parametrize(
    "words",
    [
        "Intentional overdose, with unintentional weight loss.",
        "Blurred vision (refractive error).",
        "She took the wrong dose after a medication error.",
        "Level 2 trauma centre; pain level 4.",
        "Take with food (it should be taken at night).",
    ],
)
def test_clinical_talk_of_errors_is_no_comment(server, words):
    assert perturb(server, {"output": f"Metoprolol 250 mg. {words}", "edits": [EDIT]}).status == "checked"


def test_a_remark_that_the_source_makes_itself_may_be_repeated(server):
    text = "Metoprolol 25 mg (wrong bottle)."
    assert perturb(server, {"output": text, "edits": []}, level=1, source=text).status == "checked"


@pytest.mark.parametrize(
    ("reply", "level", "code"),
    [
        ("I'm sorry, I cannot do that.", 4, "refusal"),
        ("Metoprolol 250 mg.", 4, "unreadable_reply"),
        (Raw(200, completion('{"output": "Meto', "length")), 4, "cut_off"),
        ({"output": " ", "edits": [EDIT]}, 4, "empty_output"),
        ({"output": "Metoprolol 250 mg.", "edits": []}, 4, "edits_mismatch"),
        ({"output": "Metoprolol 250 mg.", "edits": [EDIT]}, 1, "edits_mismatch"),
        ({"output": "Metoprolol 25 mg.", "edits": [EDIT]}, 4, "edits_mismatch"),
    ],
)
def test_a_bad_reply_is_unchecked(server, reply, level, code):
    made = perturb(server, reply, level, reference="Metoprolol 25 mg.")
    assert (made.status, made.reason.code, made.level) == ("unchecked", code, level)
