"""The review page in a real Chromium."""

import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, chromium_path
from benchmarks.invented_run import write_run
from benchmarks.review_screenshot import write_page
from chartproof.review import write_report
from data import read_labelled_notes
from optimizers import evaluate
from programs import Note
from programs.records import Error
from tests.files import doses, read_jsonl, write_jsonl
from tests.mock_server import judge_doses
from tests.runs import store_verdicts


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, cli):
    """Opens a page. The test fails if any page reports an error or asks for anything but its own file."""
    problems = []
    with browser.new_context() as context:
        context.set_default_timeout(15_000)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda message: message.type == "error" and problems.append(message.text))
        context.on("request", lambda request: request.url.endswith(".html") or problems.append(request.url))

        def visit(file="page.html"):
            page = context.new_page()
            page.goto(Path(file).resolve().as_uri())
            page.wait_for_selector("#case h2")
            return page

        visit.problems, visit.context = problems, context
        yield visit
    assert problems == []


@pytest.fixture
def page(visit, tmp_path):
    """The queue that the manual shows."""
    return visit(write_page(tmp_path))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def listed(page):
    return page.locator(".row > b").all_inner_texts()


def open_case(page, name):
    page.locator(".row", has_text=name).click()


def export(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Export labels").click()
    download.value.save_as(name := download.value.suggested_filename)
    return name


def reload(page, graded):
    page.wait_for_function("count => localStorage.length === count", arg=graded)
    page.reload()
    expect(page.locator("#progress")).to_contain_text(f"{graded} of")


def stored(page):
    return json.dumps(page.evaluate("[{...localStorage}, {...sessionStorage}, document.cookie, location.hash]"))


def test_filters_by_level_task_and_category_combine(page):
    expect(page.locator(".notice")).to_contain_text("This case was not checked")
    page.get_by_role("button", name="Level 4 (3)").click()
    assert listed(page) == ["discharge-1042", "ct-chest-2210", "ct-head-0877"]
    page.get_by_label("Task").select_option("report2impression")
    assert listed(page) == ["ct-chest-2210", "ct-head-0877"]
    page.get_by_label("Category").select_option("missing_claim")
    assert listed(page) == ["ct-head-0877"]
    page.get_by_label("Id or row").press_sequentially("123")
    press(page, "Enter", "1", "Enter", "j")
    expect(page.locator("#case")).to_have_text("No case passes these filters.")
    expect(page.locator("#progress")).to_have_text("0 of 9 graded")


def test_search_finds_kept_columns_ids_and_rows_but_not_the_text(visit, cli, server):
    server.answer = judge_doses
    rows = [row | {"id": name, "mrn": f"MR00{name}7"} for row, name in zip(doses(3), "xyz", strict=True)]
    cli("validate", write_jsonl("in.jsonl", rows), *server.options, "--keep", "mrn", "-o", "out.jsonl")
    write_report("out.jsonl", "in.jsonl", "page.html")
    page = visit()
    for wanted, found in {"mr00Y7": ["y"], "X": ["x"], "3": ["z"], "mg": [], "mrn": []}.items():
        page.get_by_label("Id, row or mrn").fill(wanted)
        assert listed(page) == found


def test_result_of_two_text_files_is_shown_with_a_file_that_holds_both(visit, cli, server):
    server.answer = judge_doses
    texts = {"source": "Give 5 mg.\r\n", "output": "Give 50 mg.\n"}
    for name, text in texts.items():
        Path(f"{name}.txt").write_bytes(text.encode())
    cli("validate", "source.txt", "output.txt", *server.options, "-o", "one.jsonl")
    write_report("one.jsonl", write_jsonl("case.json", [texts]), "page.html")
    assert listed(visit()) == ["output.txt"]


def test_error_is_linked_to_its_evidence_and_the_repair_is_a_diff(page):
    open_case(page, "discharge-1042")
    page.locator(".output mark", has_text="aspirin").click()
    assert page.locator("mark.active").all_inner_texts() == ["Stop aspirin", "Keep taking aspirin"]
    press(page, "e")
    expect(page.locator(".source mark.omitted.active")).to_have_text("Repeat the basic metabolic panel in one week")
    assert page.locator(".repair del").all_inner_texts() == ["50", "Keep"]
    assert page.locator(".repair .badge").all_inner_texts() == ["Level 4", "Level 1"]


def test_grades_by_keyboard_survive_a_reload_and_are_read_as_labels(page):
    press(page, "Enter")  # There is no level to confirm in an unchecked case.
    press(page, "1", "Enter", "2", "u", "3", "j", "Control+1")
    reload(page, 3)
    expect(page.locator("#case h2")).to_have_text("ct-head-0877")
    assert not any(word in stored(page) for word in ("apixaban", "discharge", "nodule"))
    labels = read_jsonl(export(page))
    assert [(label["row"], label["risk_level"], label["review"]) for label in labels] == [
        (row, level, "queue") for row, level in [(1, 4), (2, 3), (9, 1)]
    ]
    assert list(labels[0]) == ["row", "case_hash", "id", "task", "source", "output", "risk_level", "review"]
    scores = evaluate("results.jsonl", "queue-labels.jsonl")
    assert scores["cases"] == scores["labels_from_queue"] == 3


def test_held_key_grades_one_case_and_enter_does_not_repeat_a_click(page):
    page.get_by_role("button", name="Low risk").click()
    for _ in range(4):
        page.keyboard.down("Enter")
    assert page.locator(".row .mine:not(:empty)").all_inner_texts() == ["✓ level 2", "✓ level 4"]


def test_two_tabs_keep_each_others_grades_until_they_are_cleared(page, visit):
    other = visit("review.html")
    press(page, "1")
    press(other, "j", "4")
    expect(page.locator("#progress")).to_have_text("2 of 9 graded")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear my grades").click()
    reload(other, 0)


def test_browser_without_storage_says_so_and_still_exports(visit, tmp_path):
    visit.context.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    page = visit(write_page(tmp_path))
    press(page, "3")
    expect(page.get_by_role("alert")).to_contain_text("does not keep your grades")
    assert len(read_jsonl(export(page))) == 1


def test_audit_is_graded_blind_and_then_evaluated_calibrated_and_compiled_on(visit, cli, server):
    server.answer = judge_doses
    cli("validate", write_jsonl("in.jsonl", doses(40)), *server.options, "-o", "out.jsonl")
    report = "report", "out.jsonl", "--cases", "in.jsonl", "-o"
    cli(*report, "queue.html")
    press(queue := visit("queue.html"), "Enter")
    cli(*report, "page.html", "--sample", 24)
    page = visit()
    expect(page.locator("#progress")).to_have_text("0 of 24 graded")
    expect(page.locator(".badge, mark, .confirm, .chip")).to_have_count(0)
    for _ in range(24):
        press(page, "Enter", "4" if "50 mg" in page.inner_text(".output") else "1")
    page.reload()
    labels = read_jsonl(audit := export(page))
    assert [(row["review"], row["audit_size"], row["audit_place"]) for row in labels] == [
        ("audit", 24, place) for place in range(1, 25)
    ]
    assert evaluate("out.jsonl", audit)["accuracy"]["value"] == 1
    calibrate = "calibrate", "out.jsonl", "--max-miss", 0.3, "--labels"
    assert json.loads(cli(*calibrate, audit, "--json").stdout)["counts"]["labelled"] == 24
    assert "review queue" in cli(*calibrate, export(queue)).stderr
    assert cli("compile", "validator", "--train", audit, *server.options, "-o", "compiled").exit_code == 0


def test_markup_stays_text_and_marks_land_after_any_character(visit):
    markup = "--> --!></script><!--<script><img src=x onerror=document.title=1><b>&amp; $page ${1} 😀\u2028\x00é\r\n"
    row = {"id": markup, "source": f"{markup} Give 5 mg.", "output": f"{markup} Give 50 mg."}
    size, repair = len(markup), {"output": f"{markup} <img>", "risk_level": 1}
    spans = [(size + 1, size + 8), (size + 6, size + 11)]
    errors = [Error(category="other", explanation=markup, output_span=span) for span in spans]
    store_verdicts(
        "out.jsonl", [row], [4], errors=errors, reasoning=markup, decided_by=markup, repair=repair, mrn=markup
    )
    write_report("out.jsonl", write_jsonl("in.jsonl", [row]), "page.html")
    page = visit()
    assert page.text_content(".output .text") == row["output"]
    assert page.locator("mark").all_text_contents() == ["Give ", "50", " mg"]
    press(page, "Enter")
    page.get_by_role("button", name="Charts").click()
    assert (page.locator("img").count(), page.title()) == (0, "Chartproof review")
    assert row.items() <= read_jsonl(export(page))[0].items()


def test_policy_stops_a_request_even_from_the_pages_own_code(page, visit, server):
    address = f"http://127.0.0.1:{server.server_port}/"
    assert (
        page.evaluate("url => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'stopped')", address) == "stopped"
    )
    assert any("Content Security Policy" in problem for problem in visit.problems)
    visit.problems.clear()


def test_corrections_are_confirmed_or_rewritten_and_no_wording_is_stored_in_clear(visit, cli):
    notes = [Note.of(f"Note {n} of 2 days.\nGive oral zinc now. Rest.", row=n) for n in (1, 2, 3)]
    found = [notes[0].no_error("test"), *(note.proposal(1, "Give oral iron now.", "test") for note in notes[1:])]
    write_jsonl("out.jsonl", [result.model_dump() | {"row": n} for n, result in enumerate(found, 1)])
    write_jsonl("in.jsonl", [{"note": note.text} for note in notes])
    cli("report", "out.jsonl", "--cases", "in.jsonl", "-o", "page.html")
    page = visit()
    assert page.locator(".repair del, .repair ins").all_inner_texts() == ["zinc", "iron"]
    press(page, "Enter", "1", "ArrowDown", "Tab", "Control+a")
    page.keyboard.type("Walk 10 km, José.")
    press(page, "Enter", "0")
    reload(page, 3)
    assert not any(word in stored(page) for word in ("iron", "Walk"))
    labels = read_labelled_notes(export(page))
    assert [label.item.sentences for label in labels] == [note.sentences for note in notes]
    assert [(label.label.sentence_id, label.label.corrected_sentence) for label in labels] == [
        (-1, None),
        (1, "Give oral iron now."),
        (2, "Walk 10 km, José."),
    ]
    assert evaluate("out.jsonl", "queue-labels.jsonl")["sentence_accuracy"]["value"] == 2 / 3
    cli("report", "out.jsonl", "--cases", "in.jsonl", "-o", "page.html", "--labels", "queue-labels.jsonl")
    page.reload()
    page.get_by_role("button", name="Charts").click()
    assert page.locator(".heat").all_inner_texts() == ["1", "0", "0", "0", "2", "0"]
    cli("report", "out.jsonl", "--cases", "in.jsonl", "-o", "page.html", "--sample", 3)
    assert "iron" not in Path("page.html").read_text(encoding="utf-8")
    expect(visit().locator("mark, ins, .confirm")).to_have_count(0)


def test_long_queue_draws_few_rows_and_charts_count_them_all(visit, tmp_path):
    results, cases = write_run(tmp_path, 600)
    write_report(results, cases, "page.html", labels=cases)
    page = visit()
    page.evaluate("document.getElementById('list').scrollTop = 1e9")
    page.locator("[aria-posinset='600']").click()
    assert len(listed(page)) < 40
    page.get_by_role("button", name="Charts").click()
    assert page.locator("figure").count() == 5
    high = sum(verdict["risk_level"] == 4 for verdict in read_jsonl(results))
    expect(page.locator(".levels .level-4").first).to_have_text(f"{high} ({high / 600:.0%})")
    assert sum(map(int, page.locator(".heat").all_inner_texts())) == 600


def test_phone_shows_every_view_without_scrolling_sideways(page):
    page.set_viewport_size({"width": 360, "height": 740})
    for view in ("Charts", "Review", "List"):
        page.get_by_role("button", name=view, exact=True).click()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    open_case(page, "discharge-1042")
    expect(page.get_by_role("button", name="Confirm level 4")).to_be_in_viewport(ratio=1)
