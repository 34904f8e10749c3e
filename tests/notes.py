"""Notes with one planted error each, their question bank, and a mock model that knows the answers."""

import json
import random

from tests.mock_server import inputs_of

WRONG, RIGHT = "The diagnosis is gout.", "The diagnosis is septic arthritis."


def story(number):
    """Two sentences that no other note has."""
    words = [f"sign{random.Random(f'{number}-{place}').randrange(10**6)}" for place in range(24)]
    return f"The patient has {' '.join(words[:12])}. Tests show {' '.join(words[12:])}."


def pairs(count):
    return [
        {
            "note_id": f"n{number}",
            "incorrect_note": f"{story(number)} {WRONG}",
            "correct_note": f"{story(number)} {RIGHT}",
            "error_sentence": WRONG,
            "corrected_sentence": RIGHT,
        }
        for number in range(count)
    ]


def questions(count):
    options = {"A": "gout", "B": "septic arthritis"}
    return [{"question": f"{story(number)} What is it?", "options": options, "answer": "B"} for number in range(count)]


def stage_of(body):
    """The last field that the request asks for."""
    return body["response_format"]["json_schema"]["schema"]["required"][-1]


def proofread(body):
    """The right answer for any stage of either pipeline."""
    case = inputs_of(body)
    faulty = "gout" in json.dumps(case.get("note"))
    answers = {
        "has_error": faulty,
        "sentence_id": next((int(key) for key, text in case.get("note", {}).items() if "gout" in text), 0),
        "corrected": RIGHT,
        "implied_answer": "gout" if faulty else "septic arthritis",
        "same": case.get("implied_answer") == case.get("right_answer"),
    }
    return {"reasoning": "Considered.", stage_of(body): answers[stage_of(body)]}
