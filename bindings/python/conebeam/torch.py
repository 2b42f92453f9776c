"""The projector and FDK as differentiable PyTorch modules."""

from typing import Any

import torch

from . import _core, _options, projector
from .geometry import Geometry, Grid

__all__ = ["Fdk", "Projector"]

_Operator = projector.Projector | projector.FdkOperator


def _multiply(x: torch.Tensor, A: _Operator, transposed: bool) -> torch.Tensor:
    if not isinstance(x, torch.Tensor):
        plain = type(A).__name__
        raise TypeError(f"this takes a tensor, not {type(x).__name__}; see conebeam.{plain}")
    takes_volumes = isinstance(A, projector.Projector) != transposed
    given = A.grid.shape if takes_volumes else A.geometry.shape
    if x.shape[-3:] != given:
        raise _core.InputError(f"the shape is {tuple(x.shape)}, and does not end in {given}")
    y = A.T(x) if transposed else A(x)
    return y.to(x.dtype) if x.dtype == torch.float64 else y


class _Linear(torch.autograd.Function):
    """A linear operator, whose gradient is its transpose and can be differentiated again."""

    @staticmethod
    def forward(x: torch.Tensor, A: _Operator, transposed: bool) -> torch.Tensor:
        return _multiply(x, A, transposed)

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


class _Posed(torch.autograd.Function):
    """A projector whose matrices need a gradient. `A` already has the poses of `matrices`."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, matrices: torch.Tensor, A: projector.Projector, transposed: bool
    ) -> torch.Tensor:
        y = _multiply(x, A, transposed)
        ctx.A, ctx.transposed = A, transposed
        ctx.save_for_backward(x, matrices)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise _core.InputError("matrices have no second derivatives: leave out create_graph")
        x, matrices = ctx.saved_tensors
        by_x = _multiply(gradient, ctx.A, not ctx.transposed) if ctx.needs_input_grad[0] else None
        # The transpose needs nothing of its own, since <g, Aᵀ y> = <y, A g>.
        volume, weights = (gradient, x) if ctx.transposed else (x, gradient)
        by_matrices = torch.from_numpy(ctx.A.matrix_gradient(volume, weights))
        return by_x, by_matrices.reshape(matrices.shape).to(matrices), None, None


class Projector(torch.nn.Module):
    """`conebeam.Projector` with gradients, for tensors with any leading batch dimensions.

    The module computes in float32, and returns float32 unless its input is float64. The argument
    `matrices` replaces the geometry's poses for one call. It is a tensor of shape (views, 3, 4),
    like `Geometry.matrices`, and may require a gradient.

    `matrices` replaces the geometry's poses in one call. It is a tensor of (views, 3, 4), like
    `Geometry.matrices`, and may need a gradient.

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

    def forward(self, volumes: torch.Tensor, matrices: torch.Tensor | None = None) -> torch.Tensor:
        """Return A x, from (..., z, y, x) to (..., views, rows, columns)."""
        return self._product(volumes, matrices, False)

    def T(self, projections: torch.Tensor, matrices: torch.Tensor | None = None) -> torch.Tensor:
        """Return the transpose of A times y."""
        return self._product(projections, matrices, True)

    def _product(
        self, x: torch.Tensor, matrices: torch.Tensor | None, transposed: bool
    ) -> torch.Tensor:
        if matrices is None:
            return _Linear.apply(x, self.operator, transposed)
        if not isinstance(matrices, torch.Tensor):
            raise TypeError(f"matrices takes a tensor, not {type(matrices).__name__}")
        if torch.autograd.forward_ad.unpack_dual(matrices).tangent is not None:
            raise _core.InputError("matrices have no forward-mode derivatives: use backward()")
        A = self.operator.with_matrices(matrices.detach().tolist())
        if matrices.requires_grad:
            return _Posed.apply(x, matrices, A, transposed)
        return _Linear.apply(x, A, transposed)


class Fdk(torch.nn.Module):
    """`conebeam.FdkOperator` with gradients, for tensors with any leading batch dimensions.

    The backward pass is the transpose of FDK itself, and not a projector.

    >>> import torch, conebeam.torch
    >>> geometry = cb.Geometry.circular(views=20, detector=(12, 8), pixel=1, parallel=True)
    >>> fdk = conebeam.torch.Fdk(geometry, cb.Grid(size=8), filter="hann")
    >>> y = torch.rand(2, 20, 8, 12, requires_grad=True)
    >>> x = fdk(y)
    >>> (x**2).sum().backward()
    >>> tuple(x.shape), torch.allclose(y.grad, 2 * fdk.T(x))
    ((2, 8, 8, 8), True)
    """

    def __init__(self, geometry: Geometry, grid: Grid, **options: _options.Value) -> None:
        super().__init__()
        self.operator = projector.FdkOperator(geometry, grid, **options)

    def forward(self, projections: torch.Tensor) -> torch.Tensor:
        """Return F y, from line integrals of (..., views, rows, columns) to (..., z, y, x)."""
        return _Linear.apply(projections, self.operator, False)

    def T(self, volumes: torch.Tensor) -> torch.Tensor:
        """Return the transpose of F times x."""
        return _Linear.apply(volumes, self.operator, True)
