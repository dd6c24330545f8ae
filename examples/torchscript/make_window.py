"""Writes a TorchScript model whose arguments and result are tuples.

python make_window.py window.pt
"""

import sys

import torch


class Window(torch.nn.Module):
    def forward(
        self, picture: torch.Tensor, corner: tuple[int, int], levels: tuple[float, float]
    ) -> tuple[torch.Tensor, int]:
        """Cuts out two rows and three columns, maps `levels` to 0 and 1, and counts the rows below."""
        top, left = corner
        black, white = levels
        part = picture[top : top + 2, left : left + 3]
        return ((part - black) / (white - black)).clamp(0.0, 1.0), picture.shape[0] - top - 2


if __name__ == "__main__":
    torch.jit.script(Window()).save(sys.argv[1])
