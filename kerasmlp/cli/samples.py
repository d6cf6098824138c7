"""`kerasmlp samples`."""

import argparse
from pathlib import Path

from kerasmlp.cli.shell import DONE, Parser, show

SAMPLES = Path(__file__).parent.parent / "samples"
_CONTENTS = {
    "parcels.csv": "1,000 made-up parcels, labelled in the column `kind`",
    "new_parcels.csv": "five more, without the label",
    "photo.jpg": "a drawn digit, as a phone would photograph it",
}


def add_samples(parser: Parser) -> None:
    parser.description = "Copy the files that the docs use into this folder. None is overwritten."
    parser.set_defaults(command=_copy)


def _copy(_: argparse.Namespace) -> int:
    for name, content in _CONTENTS.items():
        try:
            with Path(name).open("xb") as copy:
                copy.write((SAMPLES / name).read_bytes())
        except FileExistsError:
            content = "is already here, and was left as it is"
        show(f"{name:17}{content}")
    return DONE
