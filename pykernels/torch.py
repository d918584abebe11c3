"""`solve` for PyTorch's tensors, with gradients. `import pykernels` never loads this module."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pykernels._api import recent

__all__ = ["solve"]


def _plain(tensor: Any) -> Any:
    """Outside the graph: a NumPy array, or on a GPU a tensor for DLPack."""
    if not isinstance(tensor, Tensor):
        return tensor
    if tensor.device.type not in ("cpu", "cuda"):
        return tensor.numpy(force=True)
    tensor = tensor.detach().resolve_conj().resolve_neg()
    return tensor if tensor.is_cuda else tensor.numpy()


class _Constant(NamedTuple):
    matrix: Any
    is_adjoint: bool = False


class _Pattern(NamedTuple):
    """What A is, but for its values."""

    shape: tuple[int, ...]
    places: tuple[Tensor, Tensor] | None = None  # rows and columns; None if it is dense
    is_compressed: bool = False
    is_adjoint: bool = False  # the matrix is the adjoint of what is stored

    def entries(self, values: Tensor) -> recent.Entries:
        places = self.places and (
            self.places[0].numpy(force=True),
            self.places[1].numpy(force=True),
        )
        return recent.Entries(self.shape, values.numpy(force=True), places, self.is_compressed)

    def sampled(self, u: Tensor, v: Tensor) -> Tensor:
        """The entries of u v^H that A stores."""
        u, v = (v, u) if self.is_adjoint else (u, v)
        if self.places is None:
            return u.reshape(len(u), -1) @ v.reshape(len(v), -1).mH
        rows, columns = (each.to(u.device) for each in self.places)
        if self.is_compressed:
            rows = torch.repeat_interleave(rows.diff(), output_size=len(columns))
        products = u.index_select(0, rows)
        others = v.conj().index_select(0, columns)
        products = products * others if torch.is_grad_enabled() else products.mul_(others)
        return products.sum(1) if u.ndim == 2 else products


def _like(gradient: Tensor, given: Tensor) -> Tensor:
    return (gradient if given.is_complex() else gradient.real).to(given)


class _Solve(torch.autograd.Function):
    """With y = A^-H g for the gradient g of x, that of b is y, and that of A is -y x^H."""

    @staticmethod
    def forward(values: Tensor | None, b: Tensor, A: Any, x0: Any, settings: Any) -> Tensor:
        matrix = A.matrix if values is None else A.entries(values)
        x = recent.solve(matrix, _plain(b), x0, settings, A.is_adjoint)
        return torch.as_tensor(x, device=b.device)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], x: Tensor) -> None:
        values, b, context.A, _, settings = inputs
        context.settings, context.b = settings.for_derivatives(), b.new_empty(0)
        # With the places, so that PyTorch notices a change in them.
        context.save_for_backward(values, x, *((values is not None and context.A.places) or ()))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        values, x = context.saved_tensors[:2]
        A = context.A
        adjoint = A._replace(is_adjoint=not A.is_adjoint)
        y = _Solve.apply(values, gradients[0], adjoint, None, context.settings)
        for_values, for_b = context.needs_input_grad[:2]
        return (
            _like(A.sampled(-y, x), values) if for_values else None,
            _like(y, context.b) if for_b else None,
            *[None] * 3,
        )


def _warn_if_differentiated_twice(gradient: Tensor) -> None:
    if torch.is_grad_enabled():
        warnings.warn(
            "PyTorch may drop second derivatives by a sparse tensor's values: give A as "
            "(values, (rows, columns)).",
            stacklevel=1,
        )


def _indices(given: Any) -> Tensor:
    indices = given if isinstance(given, Tensor) else torch.tensor(given)
    if indices.is_floating_point() or indices.is_complex() or indices.dtype == torch.bool:
        raise TypeError(f"the rows and columns of A must be integers, not {indices.dtype}")
    return indices if indices.dtype == torch.int32 else indices.long()


def _split(A: Any, b: Tensor) -> tuple[Any, Tensor | None]:
    """A pattern and its values; or a constant, and None."""
    if isinstance(A, tuple) and len(A) == 2 and isinstance(A[0], Tensor) and len(A[1]) == 2:
        if b.ndim == 0:
            raise ValueError("b must be a vector or several columns, not a scalar")
        return _Pattern((len(b), len(b)), (_indices(A[1][0]), _indices(A[1][1]))), A[0]
    if not isinstance(A, Tensor):
        return _Constant(recent.snapshot(A)), None
    shape = tuple(A.shape)
    if A.ndim != 2 or (A.layout != torch.strided and A.dense_dim()):
        raise ValueError(
            f"A must have two dimensions, both dense or both sparse, not shape {shape}"
        )
    if A.layout == torch.strided:
        return _Pattern(shape), A
    if is_compressed := A.layout == torch.sparse_csr:
        places = A.crow_indices(), A.col_indices()
    else:
        A = A.to_sparse_coo().coalesce()
        places = A.indices()[0], A.indices()[1]
    values = A.values()
    if values.requires_grad:
        values.register_hook(_warn_if_differentiated_twice)
    return _Pattern(shape, places, is_compressed), values


def solve(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = "auto",
    nullspace: Any = None,
) -> Tensor:
    """As `pykernels.solve`, with gradients for b and for the stored values of a tensor A.

    They come from a second solve with the same set-up. A may also be the pair
    (values, (rows, columns)). Any other A is a constant.
    """
    pattern, values = _split(A, b := torch.as_tensor(b))
    settings = recent.Settings(rtol, atol, maxiter, M, nullspace)
    x: Tensor = _Solve.apply(values, b, pattern, _plain(x0), settings)
    return x
