"""Find a plate's conductivity from the temperatures that a few heaters give, by gradient descent.

    python fit_conductivity.py fit.png

The gradients pass through the solve. Needs the `torch` and `plot` extras.
"""

import argparse

import torch
from matplotlib.figure import Figure

from pykernels.torch import solve


def conduction(conductivity: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Finite volumes on a square of cells, whose edge is held at zero. Repeats add up."""
    side, k = len(conductivity), conductivity.ravel()
    cell = torch.arange(side * side).reshape(side, side)
    i = torch.cat([cell[:-1].ravel(), cell[:, :-1].ravel()])
    j = torch.cat([cell[1:].ravel(), cell[:, 1:].ravel()])
    edge = torch.cat([cell[0], cell[-1], cell[:, 0], cell[:, -1]])
    face = 2 * k[i] * k[j] / (k[i] + k[j])
    places = torch.stack([torch.cat([i, j, i, j, edge]), torch.cat([i, j, j, i, edge])])
    values = torch.cat([face, face, -face, -face, 2 * k[edge]])
    return values, places


def draw(fields: dict[str, torch.Tensor], path: str) -> None:
    figure = Figure(figsize=(6.5, 3), layout="constrained")
    for axes, (title, field) in zip(figure.subplots(1, 2), fields.items(), strict=True):
        image = axes.imshow(field.detach(), vmin=0.3, vmax=3)
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, label="conductivity")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="fit.png", help="default: fit.png")
    parser.add_argument("--side", type=int, default=48, help="cells along one (default: 48)")
    options = parser.parse_args()

    torch.set_default_dtype(torch.float64)
    x, y = torch.meshgrid([torch.linspace(0, 1, options.side)] * 2, indexing="ij")
    truth = torch.ones_like(x)
    truth[(x - 0.3) ** 2 + (y - 0.35) ** 2 < 0.03] = 3
    truth[(abs(x - 0.72) < 0.08) & (abs(y - 0.55) < 0.3)] = 0.3
    waves = [(torch.cos(3 * m * x) * torch.cos(3 * n * y)).ravel() for m in (0, 1) for n in (0, 1)]
    heaters = torch.stack(waves, dim=1)
    measured = solve(conduction(truth), heaters)

    log_k = torch.zeros_like(truth, requires_grad=True)
    optimiser = torch.optim.Adam([log_k], lr=0.03)
    for step in range(301):
        optimiser.zero_grad()
        temperatures = solve(conduction(log_k.exp()), heaters)
        misfit = torch.linalg.norm(temperatures - measured) / torch.linalg.norm(measured)
        (misfit**2).backward()
        optimiser.step()
        if step % 100 == 0:
            print(f"step {step}: misfit {misfit.item():.1e}")
    draw({"true": truth, "fitted": log_k.exp()}, options.picture)


if __name__ == "__main__":
    main()
