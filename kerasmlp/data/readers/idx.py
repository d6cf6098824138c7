"""Folders of IDX files, the format of MNIST, gzipped or not."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from kerasmlp.data.readers.arrays import from_arrays
from kerasmlp.data.source import Source
from kerasmlp.errors import InputError
from kerasmlp.system import require_memory

MNIST = Path(__file__).parent.parent / "mnist"

_NAME = re.compile(r"(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?$", re.I)
_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    """The folder's IDX files by (train or test, images or labels)."""
    found: dict[tuple[str, str], Path] = {}
    for path in sorted(folder.iterdir()):
        match = _NAME.search(path.name)
        if match and path.is_file() and not path.name.startswith("."):
            part = ("train" if match[1].lower() == "train" else "test", match[2].lower())
            other = found.setdefault(part, path)
            if other.name[: match.start()] != path.name[: match.start()]:
                raise InputError(
                    f"{folder} holds both {other.name} and {path.name}. Keep one set per folder."
                )
    return found


def read_idx_folder(folder: Path, name: str) -> Source:
    files = idx_files(folder)
    splits = []
    for split in sorted({split for split, _ in files}, reverse=True):
        for part in ("images", "labels"):
            if (split, part) not in files:
                raise InputError(f"{folder} lacks the {split} {part} IDX file. Add it.")
        images, labels = files[split, "images"], files[split, "labels"]
        splits.append((read_images(images), read_idx(labels)))
    return from_arrays(name, *splits)


def holds_emnist(source: str) -> bool:
    files = idx_files(Path(source)).values() if Path(source).is_dir() else ()
    names = [source.removeprefix("tfds:"), *(file.name for file in files)]
    return any(name.lower().startswith("emnist") for name in names)


def read_images(path: Path) -> np.ndarray:
    """Upright. EMNIST alone stores its images column by column."""
    images = read_idx(path)
    is_emnist = path.name.lower().startswith("emnist") and images.ndim == 3
    return images.swapaxes(1, 2) if is_emnist else images


def read_idx(path: Path) -> np.ndarray:
    again = "Download it again."
    try:
        with path.open("rb") as raw:
            # Browsers often unzip a download and keep its .gz name.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            magic = file.read(4)
            if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not magic[3]:
                is_page = (magic + file.read(200)).lstrip(b"\xef\xbb\xbf \r\n\t")[:1] == b"<"
                what = "an HTML page, probably from a failed download" if is_page else "not IDX"
                raise InputError(f"{path} is {what}. {again}")
            shape = struct.unpack(f">{magic[3]}I", file.read(4 * magic[3]))
            dtype = np.dtype(_TYPES[magic[2]])
            size = math.prod(shape) * dtype.itemsize
            require_memory(3 * size, str(path), "Use fewer rows, or download it again if damaged.")
            content = file.read(size + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error, struct.error):
        raise InputError(f"{path} is truncated or damaged. {again}") from None
    if len(content) != size:
        raise InputError(f"{path} is truncated or damaged: it should hold {size:,} bytes. {again}")
    return np.frombuffer(content, dtype).reshape(shape)
