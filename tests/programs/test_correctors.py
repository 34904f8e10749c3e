import pytest
from rank_bm25 import BM25Okapi
from sklearn.feature_extraction.text import TfidfVectorizer

from data import read_bank
from programs import BankCorrector, Corrector
from programs.correction.bank import Question, QuestionBank
from programs.correction.rouge import rouge
from tests.files import write_jsonl
from tests.mock_server import failure, inputs_of
from tests.notes import RIGHT, WRONG, proofread, questions, stage_of, story

FAULTY, CLEAN = f"{story(0)} {WRONG}", f"{story(0)} {RIGHT}"


def answering(server, **stages):
    def answer(body):
        reply = stages.get(stage := stage_of(body), proofread(body)[stage])
        return failure(500) if reply is failure else {"reasoning": "", stage: reply}

    server.answer = answer
    return server.lm(retries=0)


@pytest.fixture(params=["tfidf", "bm25"])
def bank(request, tmp_path):
    return read_bank(write_jsonl(tmp_path / "bank.jsonl", questions(5)), request.param)


def test_faulty_note_gets_a_proposal_in_three_calls(server):
    found = Corrector(answering(server))(note=FAULTY).correction
    assert (found.error_flag, found.sentence_id, found.original_sentence, found.corrected_sentence) == (
        1,
        2,
        WRONG,
        RIGHT,
    )
    assert list(map(stage_of, server.requests)) == ["has_error", "sentence_id", "corrected"]


def test_clean_note_takes_one_call(server):
    found = Corrector(answering(server))(note=CLEAN).correction
    assert (found.error_flag, found.sentence_id, found.corrected_sentence, len(server.requests)) == (0, -1, None, 1)


@pytest.mark.parametrize(
    "stages",
    [
        *({"sentence_id": number} for number in (-1, 3, True, 1.5, None, "the last")),
        *({stage: failure} for stage in ("has_error", "sentence_id", "corrected")),
        {"has_error": "perhaps"},
        {"has_error": None},
        {"corrected": " "},
    ],
)
def test_any_stage_failing_is_unchecked_and_never_error_free(server, stages):
    found = Corrector(answering(server, **stages))(note=FAULTY).correction
    assert (found.status, found.error_flag, found.sentence_id) == ("unchecked", None, None)


def test_empty_note_is_unchecked(server):
    assert Corrector(answering(server))(note=" \n").correction.reason.code == "empty_text"


@pytest.mark.parametrize(
    ("gate", "fix", "shown"),
    [
        (False, "Aspirate the knee.", "Aspirate the knee."),
        (True, "Aspirate the knee.", WRONG),
        (True, "The diagnosis is sepsis.", "The diagnosis is sepsis."),
    ],
)
def test_only_the_paper_gate_hides_a_bold_proposal(server, gate, fix, shown):
    assert (
        Corrector(answering(server, corrected=fix), paper_gate=gate)(note=FAULTY).correction.corrected_sentence == shown
    )


def test_rouge_tells_greek_letters_apart():
    assert rouge("rouge1", "α-blocker", "β-blocker") == 0.5


def test_bank_holds_a_note_to_its_key(server, bank):
    corrector = BankCorrector(answering(server), bank)
    found = corrector(note=FAULTY).correction
    assert (found.sentence_id, found.corrected_sentence, found.decided_by) == (2, RIGHT, "bank-corrector:openai/mock")
    assert list(map(stage_of, server.requests)) == ["implied_answer", "same", "sentence_id", "corrected"]
    assert inputs_of(server.requests[-1])["right_answer"] == "septic arthritis"
    assert corrector(note=CLEAN).correction.error_flag == 0


@pytest.mark.parametrize(("note", "stages"), [(f"{story(99)} {WRONG}", {}), (FAULTY, {"implied_answer": None})])
def test_note_that_the_bank_cannot_answer_goes_to_the_corrector(server, bank, note, stages):
    found = BankCorrector(answering(server, **stages), bank)(note=note).correction
    assert (found.error_flag, found.decided_by) == (1, "corrector:openai/mock")


def test_retrieval_agrees_with_the_libraries():
    texts = ["fever and cough", "fever rash rash and joint pain for days", "chest pain", "cough cough wheeze", "a fall"]
    entries = [Question(question=text, options=[], answer="x") for text in texts]
    vectorizer = TfidfVectorizer(token_pattern=r"\w+").fit(texts)
    for query in ("cough", "joint pain and fever", "pain", "rash wheeze wheeze"):
        cosines = (vectorizer.transform(texts) @ vectorizer.transform([query]).T).toarray().ravel()
        assert QuestionBank(entries).nearest(query) == (entries[cosines.argmax()], pytest.approx(cosines.max()))
        scores = BM25Okapi([text.split() for text in texts]).get_scores(query.split())
        assert QuestionBank(entries, "bm25").nearest(query)[0] == entries[scores.argmax()]
    assert QuestionBank(entries).match("!") is None
