"""Markdown tables, printed a row at a time as the figures come in."""

from statistics import geometric_mean


def start(title: str, *headings: str) -> None:
    print(f"\n### {title}\n")
    row(*headings)
    row("-" * 16, *["-" * 13 + ":"] * (len(headings) - 1))


def row(label: str, *cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else _number(cell) for cell in cells)
    print(f"| {label:<16} |", *(f"{text:>14} |" for text in texts), flush=True)


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def ratios(title: str, headings: list[str], rows: dict[str, list[float]]) -> None:
    """A whole table of ratios, with each column's mean and extremes; nothing if it has no rows."""
    if not rows:
        return
    start(title, "system", *headings)
    for name, values in rows.items():
        row(name, *map(ratio, values))
    for label, summary in (("geometric mean", geometric_mean), ("least", min), ("largest", max)):
        row(label, *(ratio(summary(column)) for column in zip(*rows.values(), strict=True)))


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"
