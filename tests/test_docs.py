"""The manual's examples, with a mock in the place of every model."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

import programs
from chartproof.cli import main
from tests.chartproof.test_repair import mend_doses
from tests.conftest import ROOT
from tests.files import doses, write_csv, write_jsonl
from tests.finetune.teacher import teach
from tests.mock_server import inputs_of, judge_doses
from tests.notes import proofread

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# tests/finetune runs the pages on distilling. The rest need large weights, a cluster or a batch runner, and are parsed.
RUN = "validate", "correct", "evaluate", "review", "calibrate", "compile", "perturbation", "medval-users"
RUN += "cascade", "repair"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(block):
    """The arguments of `chartproof` for each line that runs one of its commands."""
    ours = r"^(?:chartproof |python -m (?:optimizers|finetune)\.)(.+)"
    return [shlex.split(line, comments=True) for line in re.findall(ours, block.replace("\\\n", " "), re.M)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_options_and_links_exist(page):
    for name, *arguments in (command for _, block in blocks(page) for command in commands(block)):
        context = click.Context(main.commands[name])
        context.command.make_parser(context).parse_args(arguments)
    text = page.read_text(encoding="utf-8")
    for module in re.findall(r"python -m (benchmarks\.\w+)", text):
        path = ROOT / module.replace(".", "/")
        assert path.is_dir() or path.with_suffix(".py").exists()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def answer(body):
    if "response_format" not in body:
        return "[[ ## reasoning ## ]]\nCompared.\n[[ ## errors ## ]]\nNone\n[[ ## risk_level ## ]]\n1"
    asked = inputs_of(body)
    if "errors" in asked:
        return mend_doses(body)
    return (proofread if "note" in asked else teach if "risk" in asked else judge_doses)(body)


@pytest.fixture
def readers_files(cli, server, monkeypatch):
    """What the pages take their reader to have."""
    server.answer = answer
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setitem(vars(programs), "Screen", lambda **options: programs.Validator(server.lm(), **options))
    shutil.copytree(ROOT / "examples", "examples")
    with Path("examples/cases.csv").open(encoding="utf-8", newline="") as file:
        graded = [row | dict.fromkeys(["consensus", "lee", "kim"], row["label"]) for row in csv.DictReader(file)]
    for name in ("graded.csv", "consensus.csv", "new-cases.csv"):
        write_csv(name, graded)
    for name in ("lee.jsonl", "kim.jsonl"):
        write_jsonl(name, graded)
    return graded


@pytest.mark.parametrize("name", RUN)
def test_page_runs_from_top_to_bottom(name, cli, server, readers_files):
    cases = doses(120) if name in ("review", "calibrate") else readers_files
    write_csv("cases.csv", cases)
    audit = {"review": "audit", "audit_size": len(cases)}
    write_jsonl("audit-labels.jsonl", [row | audit | {"audit_place": place} for place, row in enumerate(cases, 1)])
    for run in ("old.jsonl", "new.jsonl") if name == "evaluate" else ():
        cli("validate", "cases.csv", "-o", run)
    for language, block in blocks(ROOT / f"docs/{name}.md"):
        if "python -m benchmarks" in block and "batch/" in block:
            continue
        block = block.replace("http://localhost:8000/v1", server.url)
        if language == "python":
            exec(block, {})
        for command in commands(block):
            if not any(word.startswith("hf/") for word in command):
                result = cli(*command, *(["--candidates", 1] if command[0] == "compile" else []))
                assert result.exit_code == 0, (command, result.stderr)
    assert server.requests


def test_the_screens_example_gives_the_explanation_that_it_shows():
    (block,) = (text for language, text in blocks(ROOT / "docs/screen.md") if language == "python")
    exec(block, names := {})
    assert names["verdict"].errors[0].explanation in block


def test_the_readmes_commands_follow_on_one_another(cli, server, readers_files):
    write_csv("cases.csv", cases := doses(120))
    write_csv("graded.csv", cases)
    shutil.copy("examples/notes.csv", "notes.csv")
    for _, block in blocks(PAGES[0]):
        for command in commands(block.replace("http://localhost:8000/v1", server.url)):
            if command[0] != "distill":
                result = cli(*command, *(["--candidates", 1] if command[0] == "compile" else []))
                assert result.exit_code == 0, (command, result.stderr)
