"""Keywords are the command's options, with the same names, values and checks."""

import logging
import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from . import _core

Value: TypeAlias = (
    bool | float | str | os.PathLike[str] | Sequence[float] | np.ndarray | np.generic | None
)

_GROUPS = {name.replace("-", "_"): group for name, group in _core.option_groups()}
_FILES = {name.replace("-", "_") for name in _core.file_options()}


class ScanWarning(UserWarning):
    """A warning about a result. The values are still right, unless `force=True` was given."""


def names_in(*groups: str) -> set[str]:
    """Return the keywords of some groups of `conebeam iterate --help`."""
    return {name for name, group in _GROUPS.items() if group in groups}


def names_except(*groups: str) -> set[str]:
    """Return the keywords of all other groups."""
    return set(_GROUPS) - names_in(*groups)


def parse(keywords: Mapping[str, Value], allowed: Collection[str]) -> _core.Options:
    """Return the options that the keywords give. A keyword that is None gives none."""
    options = _core.Options()
    for name, value in keywords.items():
        if name not in allowed:
            raise TypeError(f"unexpected keyword {name!r}; the options are {sorted(allowed)}")
        if isinstance(value, str | os.PathLike):
            options.set(name.replace("_", "-"), os.fsencode(value))
        elif value is not None and name in _FILES:
            raise TypeError(f"{name} must be a file's path; numpy.savetxt can write a table")
        elif value is not None:
            text = ",".join(map(str, np.ravel(value).tolist()))
            options.set(name.replace("_", "-"), text.encode())
    return options


def tell(notes: list[str], cautions: list[str]) -> None:
    """Log the library's notes, and raise its warnings at the caller of a public function."""
    for note in notes:
        logging.getLogger("conebeam").info(note)
    for caution in cautions:
        warnings.warn(caution, ScanWarning, stacklevel=3)
