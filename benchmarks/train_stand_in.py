"""Writes a model of Qwen3-4B's shape with random weights, which costs the same time and memory as the real one.

python -m benchmarks.train_stand_in FOLDER
"""

from pathlib import Path

import click
import torch
import transformers

QWEN3_4B = transformers.Qwen3Config(
    vocab_size=151_936,
    hidden_size=2560,
    intermediate_size=9728,
    num_hidden_layers=36,
    num_attention_heads=32,
    num_key_value_heads=8,
    head_dim=128,
    max_position_embeddings=40_960,
    tie_word_embeddings=True,
)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True)
def main(folder: Path, tokenizer: str) -> None:
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = transformers.AutoModelForCausalLM.from_config(QWEN3_4B, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(tokenizer).save_pretrained(folder)
    print(f"{model.num_parameters() / 1e9:.2f} billion parameters in {folder}")


if __name__ == "__main__":
    main()
