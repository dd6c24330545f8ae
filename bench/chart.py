"""Draws docs/performance.svg from the speed-ups in docs/performance.md: `python -m bench.chart`."""

from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
SERIES = {"Batch 1": "#1f6feb", "Batch 32": "#8fb8f5"}
LEFT, TOP, ROW, BAR, PIXELS_PER_TIMES = 170, 50, 34, 13, 140


def read_speedups(page: str, heading: str) -> dict[str, float]:
    """The models and the last column of the first table under a heading."""
    section = page.split(f"### {heading}\n")[1].split("\n#")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("|")]
    return {row[0].strip(" *"): float(row[-1].strip(" *")) for row in rows[2:]}


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    speedups = {name: read_speedups(page, name) for name in SERIES}
    models = list(speedups["Batch 1"])
    height = TOP + ROW * len(models) + 20
    parts = [text(10, 24, "Times the best peer: H100, fp16")]
    for series, (name, colour) in enumerate(SERIES.items()):
        parts += [bar(440 + 100 * series, 13, BAR, colour), text(458 + 100 * series, 24, name)]
        for row, model in enumerate(models):
            top, width = TOP + ROW * row + BAR * series, PIXELS_PER_TIMES * speedups[name][model]
            parts += [
                bar(LEFT, top, width, colour),
                text(LEFT + width + 5, top + 11, f"{speedups[name][model]:.2f}"),
            ]
    parts += [text(LEFT - 8, TOP + ROW * row + 17, model, "end") for row, model in enumerate(models)]
    peer = LEFT + PIXELS_PER_TIMES
    parts += [
        f'<path d="M{peer} {TOP - 6}V{height - 22}" stroke="#222"/>',
        text(peer, height - 8, "the best peer", "middle"),
    ]
    (DOCS / "performance.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{height}" '
        'font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


if __name__ == "__main__":
    main()
