"""Arrays on a second card, from stand-ins that keep the rules of PyTorch and JAX."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from conebeam import _arrays

VALUES = np.ones((2, 3, 4), np.float32)


@pytest.fixture
def torch(monkeypatch):
    """PyTorch, whose `Tensor.__dlpack__` refuses a tensor that is not on the current card."""
    cuda = SimpleNamespace(current=0, current_stream=lambda _: SimpleNamespace(cuda_stream=0))

    @contextmanager
    def make_current(device):
        before, cuda.current = cuda.current, device.index
        yield
        cuda.current = before

    class Device(str):
        type, index = "cuda", 1

    class Tensor:
        device, is_cuda = Device("cuda:1"), True

        def detach(self):
            return self

        def __dlpack__(self, stream):
            if cuda.current != self.device.index:
                raise BufferError("the tensor is on another card")
            return VALUES.__dlpack__()

    cuda.device = make_current
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, cuda=cuda))
    return sys.modules["torch"]


def test_a_tensor_is_borrowed_while_another_card_is_current(torch):
    tensor = torch.Tensor()
    kind = _arrays.kind_of(tensor)
    kind.borrow(tensor)
    assert (kind.device, torch.cuda.current) == ("cuda:1", 0)


def test_a_jax_card_has_its_number_on_this_host(monkeypatch):
    class Array:
        device = SimpleNamespace(platform="gpu", id=5, local_hardware_id=1)

    jax = SimpleNamespace(Array=Array, core=SimpleNamespace(Tracer=()))
    monkeypatch.setitem(sys.modules, "jax", jax)
    assert _arrays.kind_of(Array()).device == "cuda:1"
