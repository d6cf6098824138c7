"""The one place that tells formats apart. A reader is imported only when it is chosen."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerasmlp.data.tables.raw import Hints, RawTable

_SUFFIXES = {
    "text": (".csv", ".tsv", ".tab", ".psv", ".txt", ".data", ".dat", ".train", ".test", ".t"),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "arff": (".arff",),
    "libsvm": (".libsvm", ".svm", ".svmlight"),
}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".parquet", ".xlsx", ".ods", ".arff", ".libsvm")


def format_of(item: Any) -> str | None:
    """A table's format, or `arrays`, `pair`, `folder` or `name`. None for anything else."""
    if isinstance(item, str):
        return "name"
    if isinstance(item, Path):
        return _path_format(item)
    is_pair = isinstance(item, tuple | list) and len(item) == 2
    first = item[0] if is_pair else item
    if hasattr(first, "columns") and hasattr(first, "__arrow_c_stream__"):
        return "frame"
    return "pair" if is_pair else None


def _path_format(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix
    if path.is_dir():
        has_parts = any(path.glob("part*.parquet")) or any(path.glob("*=*/**/*.parquet"))
        return "parquet" if has_parts or suffix in _SUFFIXES["parquet"] else "folder"
    if suffix in (".npz", ".npy"):
        return "arrays"
    if not suffix and "ubyte" not in path.name:
        return "text"
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), None)


def is_table(item: Any) -> bool:
    return format_of(item) in (*_SUFFIXES, "frame")


def open_table(item: Any, hints: "Hints") -> "RawTable":
    from kerasmlp.data.readers.libsvm import looks_like_libsvm, open_libsvm
    from kerasmlp.data.tables.raw import reading

    format = format_of(item)
    with reading("The DataFrame" if format == "frame" else str(item)):
        if format == "frame":
            from kerasmlp.data.readers.frames import open_frame

            return open_frame(item)
        if format == "parquet":
            from kerasmlp.data.readers.parquet import open_parquet

            return open_parquet(item)
        if format == "workbook":
            from kerasmlp.data.readers.workbook import open_workbook

            return open_workbook(item, hints)
        if format == "arff":
            from kerasmlp.data.readers.arff import open_arff

            return open_arff(item, hints)
        if format == "libsvm" or looks_like_libsvm(item):
            return open_libsvm(item, hints)
        from kerasmlp.data.readers.delimited import open_delimited

        return open_delimited(item, hints)
