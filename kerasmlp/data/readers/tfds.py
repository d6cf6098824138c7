"""Image classification sets from tensorflow-datasets, cached as arrays."""

import contextlib
import hashlib
import io
import re
import tempfile
import threading
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kerasmlp.cache import cache_folder
from kerasmlp.config.data_section import Data
from kerasmlp.data.readers.arrays import from_arrays, read_arrays
from kerasmlp.data.readers.pictures import DEFAULT_LARGEST_SIDE, fit_picture, usual_shape
from kerasmlp.data.source import Source
from kerasmlp.errors import InputError, listed, suggest
from kerasmlp.progress import say
from kerasmlp.system import require_memory, whole_file

NETWORK_SECONDS = 4


def read_tfds(source: str, data: Data) -> Source:
    name = source.removeprefix("tfds:")
    if not re.fullmatch(r"\w+(/[\w.-]+)?(:[\d.]+)?", name):
        raise InputError(f"'{source}' is not a dataset name. Write it like tfds:cifar10.")
    size = f"@{data.image_size}" if data.image_size else ""
    cached = cache_folder() / f"{name.replace('/', '+').replace(':', '=')}{size}.npz"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        # A folder of its own: extracted files are cached by a name that some datasets share.
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            built = _build(name, data, Path(scratch))
            with whole_file(Path(scratch, "arrays.npz")) as partial:
                np.savez(partial, allow_pickle=False, **built)
            Path(scratch, "arrays.npz").replace(cached)
    try:
        arrays = read_arrays(cached)
    except InputError as error:
        raise InputError(f"{error} It is a cache: delete it to build it again.") from None
    splits = [(arrays[f"x_{s}"], arrays[f"y_{s}"]) for s in ("train", "test") if f"x_{s}" in arrays]
    if not data.image_size:
        splits = [(_shrunk(x), y) for x, y in splits]
    if name.startswith("emnist"):  # it stores its images column by column
        splits = [(x.swapaxes(1, 2), y) for x, y in splits]
    return from_arrays(source, *splits, class_names=arrays["classes"].tolist())


def _shrunk(images: np.ndarray) -> np.ndarray:
    """A cache may hold pictures at their full size."""
    height, width = images.shape[1:3]
    shape = (*usual_shape(width, height), *images.shape[3:])
    if shape == images.shape[1:]:
        return images
    return np.stack([fit_picture(Image.fromarray(image), shape) for image in images])


def _build(name: str, data: Data, scratch: Path) -> dict[str, np.ndarray]:
    from kerasmlp.backend import tf  # first, so that TensorFlow is imported quietly

    # isort: split
    import tensorflow_datasets as tfds
    from absl import logging

    logging.set_verbosity(logging.ERROR)
    tfds.disable_progress_bar()
    builder = _builder(tfds, name, scratch)
    image_key, label_key = _keys(tfds, builder, name)
    manual = _gather_archives(builder, name, data.archives, scratch / "manual")
    say(f"Preparing {name} with tensorflow-datasets. This happens once.")
    config = tfds.download.DownloadConfig(
        manual_dir=manual, extract_dir=scratch / "extracted", try_download_gcs=False
    )
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            builder.download_and_prepare(download_dir=scratch / "downloads", download_config=config)
    except Exception as error:  # builders are other people's code, and raise anything
        raise InputError(
            f"tensorflow-datasets could not prepare {name}: {str(error).strip()[:400]}\n"
            "Download its archives by hand, and set data.archives to their folder."
        ) from None

    splits = builder.info.splits
    if "train" not in splits:
        raise InputError(f"{name} has no train split, only {listed(splits)}.")
    *sides, channels = builder.info.features[image_key].shape
    if data.image_size or None in sides:
        sides = [data.image_size or DEFAULT_LARGEST_SIDE] * 2
    else:
        sides = list(usual_shape(width=sides[1], height=sides[0]))
    shape = (*sides, 3) if channels != 1 else tuple(sides)
    size = sum(split.num_examples for split in splits.values()) * np.prod(shape)
    require_memory(3 * size, name, "Lower data.image_size.")
    arrays = {"classes": np.array(builder.info.features[label_key].names)}
    # One pass gains nothing from tuning, which takes a thread and large buffers.
    options = tf.data.Options()
    options.autotune.enabled = False
    reading = tfds.ReadConfig(options=options, try_autocache=False)
    # A test split whose labels are withheld has -1 for each; the validation split then serves.
    for role, split in (("train", "train"), ("test", "test"), ("test", "validation")):
        if split in splits and f"x_{role}" not in arrays:
            images, labels = [], []
            for example in builder.as_dataset(split=split, read_config=reading).as_numpy_iterator():
                pixels = example[image_key]
                picture = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
                images.append(fit_picture(picture, shape))
                labels.append(example[label_key])
            if role == "train" or min(labels) >= 0:
                arrays |= {f"x_{role}": np.stack(images), f"y_{role}": np.array(labels)}
    return arrays


def _builder(tfds: Any, name: str, scratch: Path) -> Any:
    family, _, rest = name.partition(":")
    family, _, variant = family.partition("/")
    registry = tfds.core.registered
    try:
        # The public look-up asks remote registries about a name that it does not know.
        builder_class = registry.imported_builder_cls(family)
        return builder_class(
            data_dir=scratch / "data", config=variant or None, version=rest or None
        )
    except registry.DatasetNotFoundError:
        hint = suggest(family, registry.list_imported_builders(), otherwise="See its catalogue.")
        raise InputError(f"tensorflow-datasets has no dataset '{family}'. {hint}") from None
    except (ValueError, AssertionError, ImportError) as error:
        raise InputError(f"tfds:{name} cannot be used: {str(error).strip()[:400]}") from None


def _keys(tfds: Any, builder: Any, name: str) -> tuple[str, str]:
    features = builder.info.features
    found = []
    for kind, usual in ((tfds.features.Image, "image"), (tfds.features.ClassLabel, "label")):
        keys = [key for key, feature in features.items() if isinstance(feature, kind)]
        supervised = [key for key in builder.info.supervised_keys or () if key in keys]
        found += (supervised or [key for key in keys if key == usual or len(keys) == 1])[:1]
    if len(found) != 2:
        raise InputError(
            f"tfds:{name} is not an image classification set: its features are "
            f"{listed(features.keys())}."
        )
    return found[0], found[1]


def _gather_archives(builder: Any, name: str, archives: str | None, manual: Path) -> Path:
    """Check hand-downloaded archives, or that the download can start, before the slow part."""
    wanted = {info.filename: (url, info) for url, info in (builder.url_infos or {}).items()}
    by_hand = f"Download by hand: {listed(url for url, _ in wanted.values())}"
    if archives is None:
        if wanted and not _answers(next(iter(wanted.values()))[0]):
            raise InputError(
                f"{name} is not in the cache, and its server cannot be reached. {by_hand}. "
                "Then add --set data.archives=FOLDER."
            )
        return manual
    folder = Path(archives)
    if not folder.is_dir():
        raise InputError(f"data.archives: {folder} is not a folder. {by_hand}.")
    present = {file: entry for file, entry in wanted.items() if (folder / file).is_file()}
    # Some datasets list the archives of all their variants, of which one needs only a few.
    if len(present) < len(wanted) and not (present and builder.BUILDER_CONFIGS):
        missing = [url for file, (url, _) in wanted.items() if file not in present]
        raise InputError(f"data.archives: {folder} lacks a file. Download {listed(missing)}.")
    for file, (url, info) in present.items():
        with (folder / file).open("rb") as archive:
            if hashlib.file_digest(archive, "sha256").hexdigest() != info.checksum:
                raise InputError(
                    f"{folder / file} is not {name}'s archive: it is truncated, an HTML page, or "
                    f"another dataset's. Download {url} again."
                )
    return folder


def _answers(url: str) -> bool:
    answered = threading.Event()

    def ask() -> None:
        with contextlib.suppress(OSError, ValueError):
            try:
                urllib.request.urlopen(url, timeout=NETWORK_SECONDS).close()
            except urllib.error.HTTPError as error:
                if error.code in (403, 407) or error.code >= 500:  # what firewalls answer
                    return
            answered.set()

    # In a thread, because a name look-up has no time-out.
    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(NETWORK_SECONDS)
    return answered.is_set()
