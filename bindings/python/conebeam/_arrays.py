"""Adapters for the arrays of NumPy, PyTorch, CuPy and JAX.

A result is allocated by the same library as its input, from that library's own memory pool.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from . import _core

Shape = tuple[int, ...]
Result = TypeVar("Result")


class Kind:
    """An array library and one of its devices.

    This base class serves NumPy, and anything that NumPy can convert to an array.
    """

    device = ""
    """The device's name as in the C++ `Place`: empty for the host, or such as "cuda:0"."""
    stream = 0

    def active(self) -> AbstractContextManager[object]:
        """Return a context that makes the GPU current, and restores the caller's on exit."""
        return nullcontext()

    def dtype_name(self, array: Any) -> str:
        return str((array if hasattr(array, "dtype") else np.asarray(array)).dtype.name)

    def floats(self, array: Any) -> Any:
        """Return the array itself if it is contiguous float32, and otherwise such a copy."""
        return np.require(np.asarray(array), np.float32, ["C", "A"])

    def empty(self, shape: Shape) -> Any:
        return np.empty(shape, np.float32)

    def converted(self, array: Any, dtype_name: str) -> Any:
        return array.astype(dtype_name)

    def check_writable(self, array: Any) -> None:
        if not isinstance(array, np.ndarray) or not array.flags.writeable:
            raise _core.InputError("out is not an array that can be written")

    def is_ready(self, array: Any) -> bool:
        """Say whether the library can write straight into an array."""
        return bool(array.dtype == np.float32 and array.flags.c_contiguous)

    def assigned(self, array: Any, values: Any) -> Any:
        array[...] = values
        return array

    def finished(self, array: Any) -> Any:
        return array

    def borrow(self, array: Any) -> _core.Borrowed:
        """Lend contiguous floats through DLPack, in which CUDA's default stream is number 1."""
        with self.active():  # PyTorch lends a tensor only while its card is the current one.
            lent = array.__dlpack__(stream=self.stream or 1) if self.device else array
        return _core.Borrowed(lent, self.device, self.stream)


class Torch(Kind):
    def __init__(self, array: Any) -> None:
        self.torch = sys.modules["torch"]
        self.own_device = array.device
        if array.device.type not in ("cpu", "cuda"):
            raise _core.InputError(f"tensors on {array.device} cannot be used")
        self.device = str(array.device) if array.is_cuda else ""
        self.stream = self.torch.cuda.current_stream(array.device).cuda_stream if self.device else 0

    def active(self) -> AbstractContextManager[object]:
        return self.torch.cuda.device(self.own_device) if self.device else nullcontext()

    def dtype_name(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def floats(self, array: Any) -> Any:
        self.check_writable(array)
        return array.detach().to(self.torch.float32).resolve_neg().contiguous()

    def empty(self, shape: Shape) -> Any:
        return self.torch.empty(shape, dtype=self.torch.float32, device=self.own_device)

    def converted(self, array: Any, dtype_name: str) -> Any:
        return array.to(getattr(self.torch, dtype_name))

    def check_writable(self, array: Any) -> None:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise _core.InputError(
                "the tensor's gradient would be lost: use conebeam.torch, or detach() it"
            )

    def is_ready(self, array: Any) -> bool:
        return bool(array.dtype == self.torch.float32 and array.is_contiguous())

    def finished(self, array: Any) -> Any:
        if not array.is_inference():
            self.torch.autograd.graph.increment_version(array)  # As its own in-place operations do.
        return array

    def borrow(self, array: Any) -> _core.Borrowed:
        return super().borrow(array.detach())


class Cupy(Kind):
    def __init__(self, array: Any) -> None:
        self.cupy = sys.modules["cupy"]
        self.index = array.device.id
        self.device = f"cuda:{self.index}"
        with self.active():
            self.stream = self.cupy.cuda.get_current_stream().ptr

    def active(self) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = self.cupy.cuda.Device(self.index)
        return context

    def floats(self, array: Any) -> Any:
        return self.cupy.ascontiguousarray(array, np.float32)

    def empty(self, shape: Shape) -> Any:
        return self.cupy.empty(shape, np.float32)

    def check_writable(self, array: Any) -> None:
        pass


class Jax(Kind):
    """JAX does not expose its stream, so a result must be complete before JAX receives it."""

    def __init__(self, array: Any) -> None:
        self.jax = sys.modules["jax"]
        if isinstance(array, self.jax.core.Tracer):
            raise _core.InputError("JAX cannot trace conebeam; call it through jax.pure_callback")
        self.own_device = array.device
        # A device's `id` counts the cards of every process in a cluster, so it is not CUDA's.
        on_host = array.device.platform == "cpu"
        self.device = "" if on_host else f"cuda:{array.device.local_hardware_id}"

    def floats(self, array: Any) -> Any:
        return array.astype(np.float32) if self.device else super().floats(array)

    def empty(self, shape: Shape) -> Any:
        if not self.device:
            return super().empty(shape)
        return self.jax.numpy.zeros(shape, np.float32, device=self.own_device)

    def check_writable(self, array: Any) -> None:
        raise _core.InputError("JAX's arrays cannot be written, so out cannot be given")

    def assigned(self, array: Any, values: Any) -> Any:
        return values.copy() if self.device else super().assigned(array, values)

    def finished(self, array: Any) -> Any:
        self.borrow(array).wait()
        return self.jax.device_put(array, self.own_device)

    def borrow(self, array: Any) -> _core.Borrowed:
        """Wait for the values first, since DLPack's default stream may be another GPU's."""
        return super().borrow(array.block_until_ready() if self.device else array)


def kind_of(array: object) -> Kind:
    """Find an array's library, without importing any."""
    for module, name, kind in [
        ("torch", "Tensor", Torch),
        ("cupy", "ndarray", Cupy),
        ("jax", "Array", Jax),
    ]:
        if isinstance(array, getattr(sys.modules.get(module), name, ())):
            return kind(array)
    return Kind()


def check_kind(kind: Kind, array: object, name: str) -> None:
    other = kind_of(array)
    if (type(other), other.device) != (type(kind), kind.device):
        raise _core.InputError(f"{name} is not of the same library and device as the input")


def check_shape(array: Any, shape: Shape, name: str) -> None:
    if tuple(np.shape(array)) != shape:
        raise _core.InputError(f"{name}: the shape is {tuple(np.shape(array))}, not {shape}")


def check_unmasked(array: Any, name: str) -> None:
    """Refuse masked values, which converting the array would bring back as if they were data."""
    # NumPy imports np.ma on first use, and a child that is forked meanwhile would wait for ever.
    if "numpy.ma" in sys.modules and np.ma.is_masked(array):
        raise _core.InputError(
            f"{name}: some values are masked; replace them with filled(), "
            "or pass the data with mask= to a function that takes one"
        )


def floats_of(kind: Kind, array: Any, shape: Shape, name: str) -> Any:
    """Check an input, and return it as contiguous float32."""
    check_shape(array, shape, name)
    check_unmasked(array, name)
    if "complex" in kind.dtype_name(array):
        raise _core.InputError(f"{name}: the values are complex")
    with kind.active():
        return kind.floats(array)


def check_out(kind: Kind, out: Any, shape: Shape) -> None:
    check_kind(kind, out, "out")
    kind.check_writable(out)
    check_shape(out, shape, "out")
    if "float" not in kind.dtype_name(out):
        raise _core.InputError(f"out holds {kind.dtype_name(out)}, not floats")


def produce(
    kind: Kind, shape: Shape, out: Any, fill: Callable[[_core.Borrowed], Result], start: Any = None
) -> tuple[Any, Result]:
    """Call `fill` to write a result, and return the result with what `fill` returned.

    The result goes into `out` if that is given. With `start`, the array that `fill` receives holds
    a copy of it.
    """
    if out is not None:
        check_out(kind, out, shape)
    with kind.active():
        direct = out is not None and start is None and kind.is_ready(out)
        target = out if direct else kind.empty(shape)
        if start is not None:
            target = kind.assigned(target, start)
        result = fill(kind.borrow(target))
        if out is None or out is target:
            return kind.finished(target), result
        return kind.assigned(out, target), result
