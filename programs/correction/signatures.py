"""What each stage of the two correction pipelines asks of a language model."""

from typing import Annotated

import dspy
from pydantic import StringConstraints

from programs.models.answers import NotBoolean

SentenceId = Annotated[int, NotBoolean]
Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_NOTE = "The note's sentences, by number."
_SENTENCE_ID = "the number of that sentence"
_CORRECTED = "the whole sentence as it should read"


class Detect(dspy.Signature):
    """You are a physician proofreading a clinical note, given as numbered sentences. Decide whether it holds a \
medical error: a diagnosis, organism, test, drug, treatment or next step that does not fit the rest of the note, or a \
statement that the note itself contradicts.

First work out from the history and findings alone what the diagnosis and the right next step are. Then compare what \
the note concludes, orders or gives. It is an error when the findings clearly point to something else, even if the \
note's choice sounds plausible. Wording, spelling, the order of sentences and things left unsaid are not errors, nor \
is a sound choice that is one of several, nor what the note reports of earlier care."""

    note: dict[str, str] = dspy.InputField(desc=_NOTE)
    has_error: bool = dspy.OutputField(desc="true or false")


class Localize(dspy.Signature):
    """You are a physician proofreading a clinical note, given as numbered sentences. One sentence holds a medical \
error: a diagnosis, organism, test, drug, treatment or next step that does not fit the rest of the note, or a \
statement that the note contradicts. Find the sentence that holds the wrong words."""

    note: dict[str, str] = dspy.InputField(desc=_NOTE)
    sentence_id: SentenceId = dspy.OutputField(desc=_SENTENCE_ID)


class Correct(dspy.Signature):
    """You are a physician proofreading a clinical note. The given sentence holds a medical error. Work out from the \
rest of the note what it should say, and replace the wrong words. Keep every other word as it is, and add no \
explanation to the sentence."""

    note: dict[str, str] = dspy.InputField(desc=_NOTE)
    sentence: str = dspy.InputField(desc="The sentence with the error.")
    corrected: Sentence = dspy.OutputField(desc=_CORRECTED)


class Extract(dspy.Signature):
    """A clinical note was written from the case in an exam question, and somewhere it states an answer to that \
question as a fact: a diagnosis, an organism, a test, a treatment. Find what the note states that the question's \
own case does not. Report the answer that the note gives, right or wrong, and not the one that you would give."""

    note: dict[str, str] = dspy.InputField(desc=_NOTE)
    question: str = dspy.InputField(desc="The exam question.")
    options: list[str] = dspy.InputField(desc="Its options.")
    implied_answer: str | None = dspy.OutputField(
        desc="the option that the note states, or the note's own words if it is none of them; null if the note is "
        "about another case or does not answer this question"
    )


class Compare(dspy.Signature):
    """Decide whether two answers to an exam question mean the same. Another wording, a synonym or a part of the \
right answer is the same answer; another option is not."""

    question: str = dspy.InputField(desc="The exam question.")
    implied_answer: str = dspy.InputField(desc="The answer that a note gives.")
    right_answer: str = dspy.InputField(desc="The question bank's key.")
    same: bool = dspy.OutputField(desc="true or false")


class LocalizeAnswer(dspy.Signature):
    """A clinical note, given as numbered sentences, states a wrong answer. Find the sentence that states it."""

    note: dict[str, str] = dspy.InputField(desc=_NOTE)
    wrong_answer: str = dspy.InputField(desc="The answer that the note gives.")
    sentence_id: SentenceId = dspy.OutputField(desc=_SENTENCE_ID)


class CorrectAnswer(dspy.Signature):
    """A sentence of a clinical note states a wrong answer. Put the right answer in its place, and keep every other \
word as it is."""

    sentence: str = dspy.InputField(desc="The sentence with the error.")
    wrong_answer: str = dspy.InputField(desc="The answer that it gives.")
    right_answer: str = dspy.InputField(desc="The answer that it should give.")
    corrected: Sentence = dspy.OutputField(desc=_CORRECTED)
