"""The question bank with no language model: its accuracy on a MEDEC file, and the time that retrieval takes.

python -m benchmarks.bank_lookup BANK NOTES
"""

import json
import random
import re
import sys
import time

from data import read_bank, read_labelled_notes
from optimizers import score_corrections
from optimizers.intervals import shown
from programs.correction.bank import Question, QuestionBank
from programs.correction.records import Correction, Note


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def look_up(note: Note, question: Question) -> Correction:
    """Takes the option that a sentence's new words cover best for the note's answer, and compares it with the key."""
    case = words(question.question)

    def cover(number: int, option: str) -> tuple[float, bool]:
        wanted = words(option) - case or words(option)
        return len(wanted & (words(note.sentences[number]) - case)) / (len(wanted) or 1), option == question.answer

    number, option = max(
        ((number, option) for number in note.sentences for option in question.options), key=lambda pair: cover(*pair)
    )
    return note.no_error("look-up") if option == question.answer else note.proposal(number, question.answer, "look-up")


def main(bank_file: str, notes_file: str) -> None:
    bank, rows = read_bank(bank_file), read_labelled_notes(notes_file)
    found = [look_up(row.item, bank.nearest(row.item.text)[0]) for row in rows]
    scores = score_corrections(found, [row.label for row in rows])
    print(json.dumps({name: shown(scores[name]) for name in ("flag_accuracy", "sentence_accuracy")}))

    # The public bank has 5,153 questions. The rest are made of halves of two others, so the words are as common.
    draw, real = random.Random(0), bank.questions
    halves = [(draw.choice(real).question[:400], draw.choice(real).question[400:]) for _ in range(10_000 - len(real))]
    large = real + [Question(question="".join(pair), options=[], answer="none") for pair in halves]
    for index in (QuestionBank(large, "tfidf"), QuestionBank(large, "bm25")):
        start = time.perf_counter()
        for row in rows:
            index.match(row.item.text)
        print(f"{(time.perf_counter() - start) / len(rows) * 1000:.2f} ms a note from {len(large):,} questions")


if __name__ == "__main__":
    main(*sys.argv[1:])
