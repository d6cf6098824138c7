"""The sparse text format of libsvm and SVMlight: `label 1:0.5 7:2`, with zeros left out."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kerasmlp.data.readers.text import byte_stream
from kerasmlp.data.spelling import name_key
from kerasmlp.data.tables.cells import Cells, from_numbers
from kerasmlp.data.tables.raw import Hints, RawTable, batch_rows, check_width, numbered
from kerasmlp.errors import InputError

_ROW = rb"[-+]?[\d.]+([ \t]+qid:\d+)?([ \t]+\d+:[-+.\deE]+)*"


def looks_like_libsvm(path: Path) -> bool:
    """Such files are as often called .txt, or nothing, as .libsvm."""
    with byte_stream(path) as stream:
        head = stream.read(2**16)
    if len(head) == 2**16:
        head = head.rpartition(b" ")[0]
    lines = [line.partition(b"#")[0].strip() for line in head.splitlines()[:50]]
    return b":" in b"".join(lines) and all(re.fullmatch(_ROW, line) for line in lines if line)


def open_libsvm(path: Path, hints: Hints) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    try:
        with byte_stream(path) as stream:
            content = io.BytesIO(stream.read().replace(b"\r", b"\n"))
        # Counted as written: a guess of the first index could differ from file to file.
        x, y = load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{path} cannot be read as libsvm: {error}. Rows look like `1 3:0.5 7:2`."
        ) from None
    # A feature that training had is zero in a file that never mentions it.
    known = (re.fullmatch(r"feature (\d+)", name_key(name)) for name in hints.names)
    features = sorted({*np.unique(x.indices).tolist(), *(int(own[1]) for own in known if own)})
    check_width(str(path), len(features) + 1)
    x.resize(len(y), max(features, default=0) + 1)
    x = x[:, features]
    labels = y.astype(np.int64) if (y == y.round()).all() else y

    def batches() -> Iterator[list[Cells]]:
        step = batch_rows(len(features))
        for start in range(0, len(y), step):
            rows = slice(start, start + step)
            yield [*map(from_numbers, x[rows].toarray().T), from_numbers(labels[rows])]

    names = [*(f"feature_{feature}" for feature in features), "label"]
    return RawTable(str(path), names, lambda: numbered(batches()), is_typed=True)
