"""Finds the sentence nearest in meaning to a query, with Xenova/all-MiniLM-L6-v2 from Hugging Face.

One plan serves every batch size and length in its range.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from compare import compare_with_onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from transformers import AutoTokenizer

import stoker

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
LONGEST = 256
SENTENCES = [
    "The train to the coast leaves at noon.",
    "Knead the dough, let it rise for an hour, and put the loaf into a hot oven.",
    "A graphics card runs thousands of threads at once.",
    "It rained all week.",
    "The keeper saved two penalties in the final.",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default="How do I make bread?")
    parser.add_argument("--device")
    args = parser.parse_args()

    path = Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
    sizes = [(1, 1), (8, 32), (32, LONGEST)]
    engine = stoker.build(path, device=args.device, shapes=dict.fromkeys(INPUTS, sizes))

    def embed(texts: list[str]) -> NDArray[Any]:
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=LONGEST, return_tensors="np")
        inputs = {name: tokens[name] for name in INPUTS}
        hidden = engine.run(inputs)["last_hidden_state"]
        compare_with_onnxruntime(path, inputs, hidden)
        sums = (hidden * inputs["attention_mask"][..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    similarities = embed(SENTENCES) @ embed([args.query])[0]
    print(f"Nearest, at {similarities.max():.2f}: {SENTENCES[similarities.argmax()]}")


if __name__ == "__main__":
    main()
