"""A table's file as bytes and as text."""

import codecs
import io
import re
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from kerasmlp.errors import InputError

_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2"}


def compression(path: Path) -> str | None:
    with path.open("rb") as file:
        return _COMPRESSIONS.get(file.read(3))


def byte_stream(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression=compression(path))


def seekable(path: Path) -> Path | io.BytesIO:
    return io.BytesIO(byte_stream(path).read()) if compression(path) else path


class TextFile(NamedTuple):
    path: Path
    encoding: str
    notes: list[str]

    @property
    def code_page(self) -> str | None:
        return None if self.encoding.startswith("utf") else self.encoding

    def open(self, newline: str | None = None) -> io.TextIOWrapper:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        return io.TextIOWrapper(byte_stream(self.path), encoding, newline=newline)


def text_file(path: Path, code_page: str | None) -> TextFile:
    """Valid UTF-8 is UTF-8. Anything else is in the stated code page, or in chardet's."""
    if _is_utf8(path):
        return TextFile(path, "utf-8", [])
    import chardet

    data = byte_stream(path).read()
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data), prefer_superset=True)
    if found["encoding"] is None:
        raise InputError(f"{path} is not text. If it is a table, save it as CSV UTF-8.")
    encoding = codecs.lookup(found["encoding"]).name
    if encoding.startswith("utf"):
        return TextFile(path, encoding, [])
    if code_page:
        return TextFile(path, codecs.lookup(code_page).name, [])
    word = re.search(r"\w{0,20}[^\x00-\x7f]+\w{0,20}", data.decode(encoding))
    example = f", which gives {word[0][:40]!r}" if word else ""
    note = f"{path.name} is not UTF-8. Read as {encoding}{example}. If wrong, set data.encoding"
    return TextFile(path, encoding, [note])


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    with byte_stream(path) as stream:
        try:
            while block := stream.read(2**18):
                decoder.decode(block)
                if b"\0" in block:
                    return False  # English in UTF-16 is valid UTF-8, with a zero at every letter
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return False
    return True
