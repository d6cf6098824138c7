"""Halving the time that TensorFlow and Keras take to import."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# They import these where they find them, for features that no command uses.
_UNUSED = ("sklearn", "pandas", "matplotlib", "IPython", "dask")
_owns_the_process = False


def own_the_process() -> None:
    """A command calls this. In a user's own program, Keras must keep all its features."""
    global _owns_the_process
    _owns_the_process = True


@contextmanager
def quick_import() -> Iterator[None]:
    hidden = [name for name in _UNUSED if _owns_the_process and name not in sys.modules]
    # An entry of None makes a package look as if it were not installed.
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    # The import makes a million objects and no garbage, yet Python would search them many times.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        if _owns_the_process:
            gc.freeze()
        if was_collecting:
            gc.enable()
