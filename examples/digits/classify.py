"""Reads a handwritten seven with the plan that `make demo` builds from digits.onnx."""

import sys
from pathlib import Path

import numpy as np

import stoker

SHADES = " .:-=+*#@"


def main() -> None:
    engine = stoker.load(sys.argv[1])
    pixels = np.load(Path(__file__).with_name("seven.npy"))
    probabilities = engine(pixels)[0]
    digit = probabilities.argmax()

    for row in pixels[0, 0]:
        print("".join(2 * SHADES[value // 2] for value in row))
    print(f"Stoker on {engine.device} reads a {digit}, with probability {probabilities[digit]:.4f}.")
    if digit != 7:
        sys.exit("That is wrong: the digit is a 7.")


if __name__ == "__main__":
    main()
