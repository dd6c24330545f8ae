"""Trains digits.onnx, and saves a digit that it never saw as seven.npy. Needs PyTorch and scikit-learn.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak,
from the UCI Machine Learning Repository, under CC BY 4.0.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

HERE = Path(__file__).parent
HELD_OUT = 297


class Digits(nn.Module):
    """From 8x8 pixels of 0 to 16 to a score for each digit."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Dropout(0.3),
            nn.Linear(32 * 4 * 4, 10),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return self.layers(pixels.float() / 16)


def train(pixels: Tensor, labels: Tensor) -> nn.Module:
    model = Digits()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(20):
        for batch in torch.randperm(len(labels)).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(pixels[batch]), labels[batch]).backward()
            optimizer.step()
    return nn.Sequential(model, nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    pixels, test_pixels = torch.tensor(data.images, dtype=torch.uint8).unsqueeze(1).tensor_split([-HELD_OUT])
    labels, test_labels = torch.tensor(data.target).tensor_split([-HELD_OUT])

    model = train(pixels, labels)
    right = (model(test_pixels).argmax(1) == test_labels).sum()
    print(f"{right} of {HELD_OUT} held-out digits are read right")

    np.save(HERE / "seven.npy", test_pixels[test_labels == 7][:1].numpy())
    torch.onnx.export(
        model,
        (pixels[:1],),
        HERE / "digits.onnx",
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamic_axes={"pixels": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=18,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
