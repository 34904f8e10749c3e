"""What is timed: each feature's command and its Python, on the files of `inputs`, with URL for the mock model."""

from collections.abc import Iterator
from dataclasses import dataclass

MODEL = "--model openai/mock --api-base URL"
_LM = "programs.make_lm('openai/mock', api_base='URL')"
ANSWER = {
    "reasoning": "Compared.",
    "errors": [{"category": "other", "explanation": "Differs.", "output_quote": "Case", "source_quote": "Absent"}],
    "risk_level": 4,
    "p_unsafe": 0.9,
    "has_error": True,
    "sentence_id": 0,
    "corrected": "A corrected sentence.",
    "output": "The wound is red.",
    "edits": [{"category": "other", "explanation": "Planted.", "output_quote": "red"}],
}
"""Each predictor reads its own keys. An error in everything takes each program down its longest path."""
_SHORT, _LONG, _LONG_CASES = 20, 20_000, 20
_MANY = {"cli": 100_000, "python": 5_000, "http": 5_000}


@dataclass(frozen=True)
class Feature:
    file: str
    command: str
    python: str
    served: bool = False
    fewest: int = 1


FEATURES = {
    "validate": Feature(
        "cases.jsonl",
        f"cases.jsonl {MODEL} -o OUT.jsonl",
        f"data.run_to_file(programs.Validator({_LM}), data.read_cases('cases.jsonl'), 'OUT.jsonl')",
        served=True,
    ),
    "correct": Feature(
        "notes.jsonl",
        f"notes.jsonl {MODEL} -o OUT.jsonl",
        f"data.run_to_file(programs.Corrector({_LM}), data.read_notes('notes.jsonl'), 'OUT.jsonl')",
        served=True,
    ),
    "evaluate": Feature(
        "cases.jsonl",
        "results.jsonl --labels cases.jsonl",
        "optimizers.evaluate('results.jsonl', 'cases.jsonl')",
    ),
    "compile": Feature(
        "cases.jsonl",
        f"validator --train cases.jsonl {MODEL} --optimizer bootstrap --demos 4 -o OUT",
        f"optimizers.compile_program(programs.Validator({_LM}), 'cases.jsonl', 'OUT', "
        "optimizers.CompileOptions(optimizer='bootstrap', demos=4))",
        fewest=10,
    ),
    "synthesize": Feature(
        "cases.jsonl",
        "cases.jsonl --teacher openai/mock --api-base URL --output-column output --levels 4 -o OUT.jsonl",
        f"finetune.synthesize('cases.jsonl', 'OUT.jsonl', {_LM}, finetune.SynthesisOptions(levels=(4,)), "
        "layout=data.Layout(output_column='output'))",
    ),
    "filter": Feature(
        "pairs.jsonl",
        "pairs.jsonl -o OUT.jsonl",
        "finetune.filter_examples('pairs.jsonl', 'OUT.jsonl')",
    ),
    "report": Feature(
        "cases.jsonl",
        "results.jsonl --cases cases.jsonl -o OUT.html",
        "from chartproof.review import write_report; write_report('results.jsonl', 'cases.jsonl', 'OUT.html')",
    ),
    "calibrate": Feature(
        "cases.jsonl",
        "results.jsonl --labels cases.jsonl --max-miss 0.5 -o OUT.json",
        "optimizers.calibrate('results.jsonl', 'cases.jsonl', max_miss=0.5).save('OUT.json')",
        fewest=20,
    ),
}


@dataclass(frozen=True)
class Row:
    feature: str
    interface: str
    size: str
    cases: int
    words: int

    @property
    def name(self) -> str:
        return f"{self.feature}/{self.interface}/{self.size}"


def rows(scale: float) -> Iterator[Row]:
    """`scale` multiplies the cases of a `many` row, and the words of a `long` one."""
    for name, feature in FEATURES.items():
        for interface in ("cli", "python", *["http"] * feature.served):
            yield Row(name, interface, "small", feature.fewest, _SHORT)
            yield Row(name, interface, "many", max(feature.fewest, round(_MANY[interface] * scale)), _SHORT)
            yield Row(name, interface, "long", _LONG_CASES, max(_SHORT, round(_LONG * scale)))
