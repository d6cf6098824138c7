"""Which files make up the model that a path names: a graph, a checkpoint, or both."""

import re
from pathlib import Path
from typing import NamedTuple

from kerasmlp.errors import InputError, listed

SAVED_MODELS = ("saved_model.pb", "saved_model.pbtxt")
GRAPH_SUFFIXES = (".pb", ".pbtxt")

# What follows the prefix in a checkpoint's files: V2's two kinds, and V1's shards.
_PART = r"\.index|\.data-\d+-of-\d+|-\d{5}-of-\d{5}"
_STEP = r"-\d+$"


class Files(NamedTuple):
    graph: Path | None
    prefix: Path | None  # of the checkpoint


def find_files(path: Path) -> Files:
    """Takes a folder, a checkpoint's prefix, or any one of the model's files."""
    if path.is_file() and path.name == "checkpoint":
        path = path.parent
    if path.is_dir() and not checkpoint_parts(path):
        found = _in_folder(path) or _in_subfolders(path, depth=3)
        if len(found) > 1:
            names = listed(files.prefix or files.graph for files in found)
            raise InputError(f"{path} holds several models. Give one of {names}.")
        if found:
            return found[0]
    elif path.is_file() and path.suffix in GRAPH_SUFFIXES:
        # A graph that is not frozen takes its weights from the checkpoint beside it.
        own = _prefixes(path.parent / "variables") if path.name in SAVED_MODELS else []
        beside = own or _prefixes(path.parent)
        return Files(path, beside[0] if len(beside) == 1 else None)
    else:
        prefix = Path(re.sub(rf"({_PART}|\.meta)$", "", str(path)))
        if checkpoint_parts(prefix):
            return _with_graph(prefix)
        if path.suffix == ".meta" and path.is_file():
            return Files(path, None)
    raise InputError(
        f"{path} is no TF1 checkpoint, SavedModel or frozen graph. "
        "Give the model's folder, one of its files, or a prefix like model.ckpt."
    )


def checkpoint_parts(prefix: Path) -> list[Path]:
    """The files of a checkpoint. Not by a glob, since names may hold brackets."""
    if not prefix.parent.is_dir():
        return []
    pattern = re.compile(f"{re.escape(prefix.name)}({_PART})?")
    return [f for f in prefix.parent.iterdir() if pattern.fullmatch(f.name) and f.is_file()]


def _in_folder(folder: Path) -> list[Files]:
    for name in SAVED_MODELS:
        if (folder / name).is_file():
            prefix = folder / "variables" / "variables"
            if checkpoint_parts(prefix):
                return [Files(folder / name, prefix)]
    if prefixes := _prefixes(folder):
        return [_with_graph(prefix) for prefix in prefixes]
    return [Files(f, None) for f in sorted(folder.iterdir()) if f.suffix in GRAPH_SUFFIXES]


def _in_subfolders(folder: Path, depth: int) -> list[Files]:
    found: list[Files] = []
    for inner in sorted(folder.iterdir()):
        if depth and inner.is_dir() and not inner.name.startswith("."):
            found += _in_folder(inner) or _in_subfolders(inner, depth - 1)
    return found


def _prefixes(folder: Path) -> list[Path]:
    """The checkpoint that the folder's `checkpoint` file calls the latest, or else all."""
    if not folder.is_dir():
        return []
    listing = folder / "checkpoint"
    text = listing.read_text("utf-8", errors="replace") if listing.is_file() else ""
    if latest := re.match(r'model_checkpoint_path: "(.*?)(-\?+-of-\d+)?"', text):
        # By its name alone, since the folder has often moved since it was written.
        prefix = folder / re.split(r"[\\/]", latest[1])[-1]
        if checkpoint_parts(prefix):
            return [prefix]
    marked = (
        re.fullmatch(rf"(.+?)({_PART}|\.meta)|.+\.ckpt(-\d+)?", f.name) for f in folder.iterdir()
    )
    prefixes = {folder / (match[1] or match[0]) for match in marked if match}
    return sorted(prefix for prefix in prefixes if checkpoint_parts(prefix))


def _with_graph(prefix: Path) -> Files:
    folder = prefix.parent
    graphs = [Path(f"{prefix}.meta")]
    if prefix.name == "variables":
        graphs += [folder.absolute().parent / name for name in SAVED_MODELS]
    # Training loops often write the graph with their first checkpoint only.
    series = re.sub(_STEP, "", prefix.name)
    graphs += [f for f in sorted(folder.glob("*.meta")) if re.sub(_STEP, "", f.stem) == series]
    graphs.append(folder / "graph.pbtxt")  # an Estimator's
    return Files(next((graph for graph in graphs if graph.is_file()), None), prefix)
