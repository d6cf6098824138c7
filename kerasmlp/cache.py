"""The user's cache folder, and XLA's compiled code in it, so that a repeated command starts sooner.

XLA runs whatever it finds in its folder. So each command gets a new folder, with copies of only
those files that this user stored whole, on this kind of processor, with this TensorFlow.
"""

import hashlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from kerasmlp.system import write_whole

MOST_BYTES = 32 * 2**20
_ROOM_NEEDED = 2**30  # XLA ends the training if it cannot write its file


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("KERASMLP_CACHE") or home / "kerasmlp")


@contextmanager
def compile_cache() -> Iterator[None]:
    """Enter before TensorFlow is imported. Where no safe cache can be had, there is none."""
    with ExitStack() as on_exit:
        if "tensorflow" not in sys.modules and "TF_XLA_FLAGS" not in os.environ:
            with suppress(OSError, PackageNotFoundError):
                kept, identity = _private_folder(), _identity()
                scratch = Path(on_exit.enter_context(tempfile.TemporaryDirectory(prefix="xla-")))
                if shutil.disk_usage(scratch).free > _ROOM_NEEDED and " " not in str(scratch):
                    _copy_sound_files(kept, scratch, identity)
                    on_exit.callback(_keep_new_files, scratch, kept, identity)
                    os.environ["TF_XLA_FLAGS"] = f"--tf_xla_persistent_cache_directory={scratch}"
        yield


def _private_folder() -> Path:
    if sys.platform != "linux":
        raise OSError("only Linux says which instructions the processor has")
    folder = cache_folder() / "compiled"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError("others can write there")
    return folder


def _identity() -> bytes:
    """All that the compiled code depends on, beside the computation."""
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    processor = [
        line for line in first_core if line.startswith(("model name", "flags", "Features"))
    ]
    switches = sorted(item for item in os.environ.items() if item[0].startswith(("XLA_", "TF_")))
    cores = len(os.sched_getaffinity(0))
    return repr((platform.machine(), processor, cores, version("tensorflow"), switches)).encode()


def _stored_name(name: str, content: bytes, identity: bytes) -> str:
    return f"{hashlib.sha256(identity + name.encode() + content).hexdigest()}.{name}"


def _copy_sound_files(kept: Path, scratch: Path, identity: bytes) -> None:
    for path in kept.iterdir():
        with suppress(FileNotFoundError):  # another command has just made room
            name, content = path.name.partition(".")[2], path.read_bytes()
            if path.name == _stored_name(name, content, identity):
                (scratch / name).write_bytes(content)


def _keep_new_files(scratch: Path, kept: Path, identity: bytes) -> None:
    with suppress(OSError):
        for path in scratch.glob("*CPU*.pb"):
            content = path.read_bytes()
            target = kept / _stored_name(path.name, content, identity)
            if not target.exists() or target.read_bytes() != content:
                write_whole(target, content)
        total = 0
        for path in sorted(kept.iterdir(), key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > MOST_BYTES:
                path.unlink()
