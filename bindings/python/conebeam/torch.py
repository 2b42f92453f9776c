"""The projector as a differentiable PyTorch module."""

from typing import Any

import torch

from . import _core, _options, projector
from .geometry import Geometry, Grid

__all__ = ["Projector"]


class _Linear(torch.autograd.Function):
    """The gradient of each direction is the other, so it can be differentiated again."""

    @staticmethod
    def forward(x: torch.Tensor, A: projector.Projector, transposed: bool) -> torch.Tensor:
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"this takes a tensor, not {type(x).__name__}; see conebeam.Projector")
        given = A.geometry.shape if transposed else A.grid.shape
        if x.shape[-3:] != given:
            raise _core.InputError(f"the shape is {tuple(x.shape)}, and does not end in {given}")
        y = A.T(x) if transposed else A(x)
        return y.to(x.dtype) if x.dtype == torch.float64 else y

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _, ctx.A, ctx.transposed = inputs

    @staticmethod
    def jvp(ctx: Any, tangent: torch.Tensor, *_: None) -> torch.Tensor:
        return _Linear.apply(tangent, ctx.A, ctx.transposed)

    @staticmethod
    def vmap(_: Any, dimensions: Any, x: torch.Tensor, *rest: Any) -> tuple[torch.Tensor, int]:
        return _Linear.apply(x.movedim(dimensions[0], 0), *rest), 0

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _Linear.apply(gradient, ctx.A, not ctx.transposed), None, None


class Projector(torch.nn.Module):
    """`conebeam.Projector` with gradients, for tensors with any leading batch dimensions.

    It computes in float32, and returns that unless it is given float64.

    >>> import torch, conebeam.torch
    >>> geometry = cb.Geometry.circular(views=6, detector=(12, 8), pixel=1, parallel=True)
    >>> A = conebeam.torch.Projector(geometry, cb.Grid(size=8))
    >>> x = torch.rand(2, 1, 8, 8, 8, requires_grad=True)
    >>> y = A(x)
    >>> (y**2).sum().backward()
    >>> tuple(y.shape), torch.allclose(x.grad, 2 * A.T(y))
    ((2, 1, 6, 8, 12), True)
    """

    def __init__(self, geometry: Geometry, grid: Grid, **options: _options.Value) -> None:
        super().__init__()
        self.operator = projector.Projector(geometry, grid, **options)

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        """Return A x, from (..., z, y, x) to (..., views, rows, columns)."""
        return _Linear.apply(volumes, self.operator, False)

    def T(self, projections: torch.Tensor) -> torch.Tensor:
        """Return the transpose of A times y."""
        return _Linear.apply(projections, self.operator, True)
