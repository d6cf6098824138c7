"""Users' own parts: importing them, and naming the file and line where they go wrong."""

import functools
import importlib
import inspect
import operator
import sys
import sysconfig
import threading
import traceback
import types
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kerasmlp.config.parts import LivePart
from kerasmlp.config.values import MEMORY
from kerasmlp.errors import InputError, suggest

_LIBRARIES = (*sysconfig.get_paths().values(), str(Path(__file__).parent.parent), "<frozen")
_importing = threading.Lock()


def load_part(name: str) -> Any:
    """The object that `FILE.py:NAME`, `package.module:NAME` or a live part stands for."""
    if isinstance(name, LivePart):
        return name.value
    if name.startswith(MEMORY):
        raise InputError(
            f"{name.partition(':')[2]} was a Python object. Pass it again from Python: "
            "to `resume` in parts=[...], or to `train` in the overrides."
        )
    home, _, attribute = name.rpartition(":")
    if home.endswith(".py") and not Path(home).is_file():
        raise InputError(f"{home} does not exist. A path in a config is relative to that file.")
    importlib.import_module("kerasmlp.backend")  # before the user's code starts Keras its own way
    with blamed(f"{home} cannot be imported"), _importing:
        if home.endswith(".py"):
            module = _file_module(Path(home), Path(home).read_bytes())
        else:
            module = importlib.import_module(home)
    try:
        return operator.attrgetter(attribute)(module)
    except AttributeError:
        names = [name for name, item in vars(module).items() if callable(item)]
        raise InputError(f"{home} defines no '{attribute}'. {suggest(attribute, names)}") from None


@functools.cache
def _file_module(path: Path, source: bytes) -> types.ModuleType:
    """Cached by its text, so that a file that was edited in a running notebook is read again."""
    module = types.ModuleType(f"{path.stem}_{zlib.crc32(source):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))  # for the files beside it
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module


def fingerprint(name: str) -> int:
    """A number that changes when the part's own lines do; 0 where they cannot be found."""
    with suppress(OSError, TypeError):
        return zlib.crc32(inspect.getsource(_definition(load_part(name))).encode())
    return 0


@contextmanager
def blamed(what: str, part: Any = None) -> Iterator[None]:
    """Turn any error into one message with the user's line that raised it, or else `part`'s."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        # Keras puts a line about the layer that it was calling before the cause.
        cause = next((line for line in lines if not line.startswith("Exception enc")), "")
        cause = cause.replace("\x1b[1m", "").replace("\x1b[0m", "")[:300].rstrip(".")
        raise InputError(
            f"{_place(error, part)}{what}. {type(error).__name__}: {cause}."
        ) from error


def _place(error: BaseException, part: Any) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: "
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(_LIBRARIES):
            return f"{frame.filename}, line {frame.lineno}: "
    with suppress(OSError, TypeError):
        defined = _definition(part)
        if not (file := inspect.getfile(defined)).startswith(_LIBRARIES):
            return f"{file}, line {inspect.getsourcelines(defined)[1]}: "
    return ""


def _definition(part: Any) -> Any:
    if isinstance(part, functools.partial):
        return part.func
    return part if inspect.isroutine(part) or inspect.isclass(part) else type(part)
