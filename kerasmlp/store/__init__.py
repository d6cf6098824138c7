"""The run folder: what every trainer writes, and every report and prediction reads."""

from kerasmlp.store.format import (
    CONFIG,
    DETAILS,
    EVENTS,
    FORMAT_VERSION,
    HELD_OUT,
    HISTORY,
    MISTAKES,
    MODEL,
    ONNX_MODEL,
    RECIPE,
    RESULT,
    SPLITS,
    Details,
    Result,
    read_versioned,
    reading,
)
from kerasmlp.store.stored_run import StoredRun, find_runs
from kerasmlp.store.writing import to_csv, write_held_out, write_history, write_json

__all__ = [
    "CONFIG",
    "DETAILS",
    "EVENTS",
    "FORMAT_VERSION",
    "HELD_OUT",
    "HISTORY",
    "MISTAKES",
    "MODEL",
    "ONNX_MODEL",
    "RECIPE",
    "RESULT",
    "SPLITS",
    "Details",
    "Result",
    "StoredRun",
    "find_runs",
    "read_versioned",
    "reading",
    "to_csv",
    "write_held_out",
    "write_history",
    "write_json",
]
