from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kerasmlp import InputError
from kerasmlp.data.readers.pictures import as_seen, open_picture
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
    assert np.asarray(as_seen(open_picture(Path("deep.png"), 3))).tolist() == [[0, 100, 255]]


@pytest.mark.parametrize("ink", [0, 255])
def test_ink_on_a_transparent_background_stays_visible(ink):
    picture = Image.new("RGBA", (2, 1), (ink, ink, ink, 0))
    picture.putpixel((0, 0), (ink, ink, ink, 255))
    assert np.asarray(as_seen(picture).convert("L")).tolist() == [[ink, 255 - ink]]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training", "testing"),
        ("Train", "Valid"),
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("archive/train", "archive/test"),
    ],
)
def test_split_folders_go_by_many_names(train, test):
    for name in (f"{train}/a/1", f"{train}/b/1", f"{test}/a/1", f"{test}/b/1"):
        save(f"d/{name}.png")
    source = read(Path("d"))
    assert (source.classes, source.own_test_rows, source.notes) == (["a", "b"], 2, [])


def test_a_test_folder_without_labels_gives_way_to_the_validation_folder():
    for name in ("train/a/1", "train/b/1", "test/1", "test/2", "val/b/1"):
        save(f"d/{name}.png")
    assert read(Path("d")).own_test_rows == 1


def test_train_may_be_a_class_but_train_and_test_alone_are_not():
    for name in ("d/train/1", "d/bus/1", "e/train/1", "e/test/1"):
        save(f"{name}.png")
    assert read(Path("d")).classes == ["bus", "train"]
    with pytest.raises(InputError, match="train has no class folders"):
        read(Path("e"))


def test_all_broken_pictures_are_counted():
    save("d/a/1.png")
    write(Path("d/a/2.png"), Path("d/a/1.png").read_bytes()[:45])
    write(Path("d/b/3.jpg"), "<html>")
    write(Path("d/b/4.png"), b"")
    with pytest.raises(InputError, match=r"3 of 4 pictures .*2\.png.*3\.jpg.*4\.png"):
        read(Path("d"))


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [(np.uint16, 0, 1020), (np.uint16, 29_000, 30_020), (np.int32, 0, 510), (np.float32, -1, 2)],
)
def test_deep_pictures_share_one_scale_with_their_test_folder(dtype, black, white):
    for name, levels in (("d/a", [0, 51]), ("d/b", [102, 255]), ("t/a", [51, 102])):
        Path(name).mkdir(parents=True)
        pixels = black + (white - black) * np.array([levels]) / 255
        Image.fromarray(pixels.astype(dtype)).save(f"{name}/1.tif")
    source = read(Path("d"), Path("t"))
    assert source.inputs.ravel().tolist() == [0, 51, 102, 255, 51, 102]
    assert source.gray_range == (black, white)


def test_colour_pictures_with_hardly_any_levels_are_refused():
    save("d/a/1.png", color=(3, 1, 0))
    with pytest.raises(InputError, match="all but black"):
        read(Path("d"))
