"""Draws the README's chart from the table of real systems: python benchmarks/headline.py [FILE]"""

import re
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import matplotlib
from chart import COLOURS
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"


class System(NamedTuple):
    speed_up: float
    name: str
    peer: str


def read_systems(page: str) -> list[System]:
    section = page.partition("## Real systems")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (\w+) \|.*\|.*\| (.+), [\d.]+ \| ([\d.]+) \|$", section, re.MULTILINE)
    return sorted(System(float(ratio), name, peer) for name, peer, ratio in rows)


def draw(systems: list[System], path: Path) -> None:
    speed_ups = [system.speed_up for system in systems]
    peers = [system.peer.replace("Jacobi", "PETSc's Jacobi") for system in systems]
    colours = [COLOURS["pykernels" if ratio > 1 else "scipy"] for ratio in speed_ups]

    figure = Figure(figsize=(8, 5.2), layout="constrained")
    axes = figure.subplots()
    axes.barh([system.name for system in systems], speed_ups, color=colours)
    for row, (ratio, peer) in enumerate(zip(speed_ups, peers, strict=True)):
        axes.text(max(ratio, 1) + 0.02, row, f"{ratio:.2f}  {peer}", va="center", fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(
        f"Speed-up over the fastest other solver, on {len(systems)} systems "
        f"(geometric mean {geometric_mean(speed_ups):.2f})"
    )
    axes.set_xlabel("The named solver's time / pykernels' time (above 1, pykernels is faster)")
    axes.set_xlim(0, 1.2 * max(speed_ups))
    axes.margins(y=0.01)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "headline"}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "headline.svg"
    draw(read_systems((DOCS / "performance.md").read_text()), output)
