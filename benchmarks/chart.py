"""A table of times as grouped bars."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

COLOURS = {"pykernels": "#d1495b", "mkl": "#30638e", "petsc": "#00798c", "scipy": "#b0b7bf"}


def draw(times: dict[str, dict[str, float]], peers: list[str], path: str) -> None:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(peers)
    for k, peer in enumerate(peers):
        heights = [row[peer] for row in times.values()]
        places = np.arange(len(times)) + (k + 0.5) * width - 0.4
        bars = axes.bar(places, heights, width, label=peer, color=COLOURS.get(peer))
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.set_xticks(range(len(times)), list(times))
    axes.set_ylabel("ms per iteration (lower is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)
