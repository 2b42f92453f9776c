"""The page of `conebeam view`, served from Python."""

import os

from . import _core, _options


class Viewer:
    """The server of a page, from `view`. It stops when it is closed or garbage-collected."""

    def __init__(self, core: _core.Viewer) -> None:
        self._core = core

    @property
    def address(self) -> str:
        """The page's URL on this computer. It contains the token that grants access."""
        return self._core.address

    def close(self) -> None:
        """Stop serving, and cancel any job that the page has started."""
        self._core.close()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Viewer at {self.address}>"


def view(
    *files: str | os.PathLike[str], port: int = 0, browser: bool = True, **options: _options.Value
) -> Viewer:
    """Show a scan, or one or two volumes, in a browser. It returns at once.

    `options` are those of `conebeam view`. Keep the result for as long as the page is wanted.

    >>> cb.write_volume("volume.mha", np.zeros((4, 4, 4), np.float32), cb.Grid(4, 1))
    >>> with cb.view("volume.mha", browser=False) as viewer:
    ...     viewer.address.startswith("http://127.0.0.1:")
    True
    """
    given = _options.parse(options, _options.names_except())
    core = _core.Viewer([os.fsencode(file) for file in files], given, port)
    if browser:
        core.open_browser()
    return Viewer(core)
