"""The devices that can do the work."""

from typing import NamedTuple

from . import _core


class Device(NamedTuple):
    """A CPU or GPU. `name` is the value for the option `device`, and `memory` is in bytes."""

    name: str
    description: str
    memory: int


def list_devices() -> list[Device]:
    """Return the usable devices, best first.

    >>> "cpu" in [device.name for device in cb.list_devices()]
    True
    """
    return [Device(*fields) for fields in _core.devices()]
