"""`kerasmlp samples`."""

import argparse
from pathlib import Path

from kerasmlp.cli.shell import DONE, Parser, show

PICTURES = 300
SAMPLES = Path(__file__).parent.parent / "samples"
_CONTENTS = {
    "parcels.csv": "1,000 made-up parcels, labelled in the column `kind`",
    "new_parcels.csv": "five more, without the label",
    "photo.jpg": "a drawn digit, as a phone would photograph it",
    "pictures": "300 MNIST digits, in a folder per class",
}


def add_samples(parser: Parser) -> None:
    parser.description = "Copy the files that the docs use into this folder. None is overwritten."
    parser.set_defaults(command=_copy)


def _copy(_: argparse.Namespace) -> int:
    for name, content in _CONTENTS.items():
        try:
            if name == "pictures":
                _write_pictures(Path(name))
            else:
                with Path(name).open("xb") as copy:
                    copy.write((SAMPLES / name).read_bytes())
        except FileExistsError:
            content = "is already here, and was left as it is"
        show(f"{name:17}{content}")
    return DONE


def _write_pictures(folder: Path) -> None:
    import numpy as np
    from PIL import Image

    from kerasmlp.data.readers.idx import MNIST, read_idx_folder

    folder.mkdir()
    mnist = read_idx_folder(MNIST, "mnist")
    # The last rows are test rows, which no MNIST model has trained on.
    for number in range(1, PICTURES + 1):
        class_folder = folder / str(mnist.labels[-number])
        class_folder.mkdir(exist_ok=True)
        Image.fromarray(np.asarray(mnist.inputs[-number])).save(class_folder / f"{number}.png")
