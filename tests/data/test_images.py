from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kerasmlp import InputError
from kerasmlp.data.readers.images import as_seen, open_picture
from tests.helpers import read, write


def save(path, mode="RGB", size=(20, 10), color="red"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, color).save(path)


def test_class_folders_take_mixed_pictures_and_mention_stray_files():
    save("d/cat/1.png")
    save("d/cat/more/2.JPG", size=(50, 70))
    save("d/dog/1.bmp", "L", color=7)
    write(Path("d/dog/notes.txt"), "hello")
    write(Path("d/dog/._1.png"), "resource fork")
    source = read(Path("d"))
    assert (source.inputs.shape, source.classes) == ((3, 10, 20, 3), ["cat", "dog"])
    assert (source.inputs[2] == 7).all() and "dog/notes.txt" in source.notes[0]


def test_train_and_test_folders_are_splits():
    for name in ("train/a/1", "train/b/1", "test/b/1"):
        save(f"d/{name}.png", "L", (300, 150), 0)
    source = read(Path("d"))
    assert (source.inputs.shape, source.labels.tolist(), source.own_test_rows) == (
        (3, 32, 64),
        [0, 1, 1],
        1,
    )


def test_a_broken_picture_is_named():
    save("d/a/1.png")
    write(Path("d/b/2.png"), Path("d/a/1.png").read_bytes()[:45])
    with pytest.raises(InputError, match=r"2\.png is broken"):
        read(Path("d"))


def test_sixteen_bit_pictures_are_scaled_not_clipped():
    Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16)).save("deep.png")
    assert np.asarray(open_picture(Path("deep.png"), 3)).tolist() == [[0, 100, 255]]


@pytest.mark.parametrize("ink", [0, 255])
def test_ink_on_a_transparent_background_stays_visible(ink):
    picture = Image.new("RGBA", (2, 1), (ink, ink, ink, 0))
    picture.putpixel((0, 0), (ink, ink, ink, 255))
    assert np.asarray(as_seen(picture).convert("L")).tolist() == [[ink, 255 - ink]]
