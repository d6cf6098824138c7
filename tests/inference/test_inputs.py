"""Arrays and pictures reach the model in the form of its training rows, or are refused."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from kerasmlp import InputError
from kerasmlp.config.settings import validate
from kerasmlp.data.datasets import prepare
from kerasmlp.data.recipe import Recipe
from kerasmlp.inference.inputs import read_batches
from tests.helpers import read

PIXELS = np.random.default_rng(0).integers(256, size=(20, 8, 8, 3), dtype=np.uint8)
GRAY = PIXELS[..., 0]
DIGITS = Recipe(kind="digit", shape=[28, 28], classes=["0", "1"])


def fitted(x):
    dataset = prepare(read((x, np.arange(len(x)) % 2)), validate({}))
    return dataset, Recipe.model_validate_json(dataset.recipe.model_dump_json())


def given(item, recipe):
    return np.concatenate([batch.x for batch in read_batches(item, recipe)])


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (GRAY / 255, GRAY, "Divide by 255"),
        (GRAY / 255, GRAY[0] * 0.99, "Divide by 255"),
        (GRAY.reshape(20, -1) / 255, GRAY.reshape(20, -1), "Divide by 255"),
        (GRAY // 16, GRAY, "from 0 to 15"),
        (GRAY // 16, Image.fromarray(GRAY[0]), "from 0 to 15"),
        (GRAY, GRAY / 255, "Multiply by 255"),
        (GRAY, GRAY > 127, "Multiply by 255"),
        (GRAY, (GRAY - 128.0) / 70, "on that scale"),
        (GRAY, GRAY * np.uint16(257), "on that scale"),
        (PIXELS, PIXELS[0].transpose(2, 0, 1), "channels last"),
        (PIXELS, PIXELS[:1].transpose(0, 3, 1, 2), "channels last"),
        (PIXELS.transpose(0, 3, 1, 2), PIXELS[0], "channels first"),
        (GRAY, GRAY[0].reshape(4, 16), "takes rows of shape"),
    ],
    ids=range(13),
)
def test_another_scale_or_layout_is_refused(trained, new, message):
    with pytest.raises(InputError, match=message):
        given(new, fitted(trained)[1])


@pytest.mark.parametrize("x", [GRAY, GRAY / 255, GRAY // 128, (GRAY - 128.0) / 70, PIXELS])
def test_the_training_form_is_taken_alone_flat_or_in_company(x):
    dataset, recipe = fitted(x)
    for item in (x, x[0], x[:1], x[0].ravel(), x.reshape(20, -1), x.astype(float)):
        assert np.array_equal(given(item, recipe)[0].ravel(), dataset.encoded[0])


def test_timestamps_keep_their_seconds():
    x = np.stack([1.7e9 + np.arange(40.0), np.arange(40) / 7], axis=1)
    dataset, recipe = fitted(x)
    assert np.array_equal(np.diff(dataset.encoded[:, 0]), np.ones(39))
    assert np.array_equal(given(x[7], recipe), dataset.encoded[7:8])


def test_deep_pictures_are_read_on_the_training_scale():
    for name, peak in (("d/a/1", 200), ("d/a/2", 204), ("d/b/1", 1020), ("d/b/2", 1000)):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.array([[0, peak]], np.uint16)).save(f"{name}.png")
    recipe = prepare(read(Path("d")), validate({})).recipe
    for item in ("d/a/2.png", Image.open("d/a/2.png")):
        assert given(item, recipe).tolist() == [[[0, 51]]]
    with pytest.raises(InputError, match="trained on pictures from 0 to 1020"):
        given(Image.new("I;16", (2, 1), 30_000), recipe)
    with pytest.raises(InputError, match="trained on 8-bit pictures"):
        given("d/b/1.png", fitted(GRAY)[1])


def seven(paper, ink, mode="L"):
    page = Image.new(mode, (200, 200), paper)
    ImageDraw.Draw(page).line([(50, 40), (150, 40), (90, 170)], ink, 14)
    return page


@pytest.mark.parametrize(
    "page", [seven(250, 242), seven(250, 245), seven(3, 10), seven(1000, 400, "I")], ids=range(4)
)
def test_a_faint_digit_reads_like_a_strong_one(page):
    assert np.abs(given(page, DIGITS) - given(seven(255, 0), DIGITS).astype(int)).mean() < 4


def test_blank_pages_are_named_and_counted():
    random = np.random.default_rng(0)
    shade = np.linspace(150, 230, 300) + np.zeros((200, 1))
    Path("d").mkdir()
    for index, pixels in enumerate(
        [np.zeros((28, 28)), shade * 0 + 255, shade, random.normal(shade, 8), seven(255, 0)]
    ):
        Image.fromarray(np.asarray(pixels).clip(0, 255).astype(np.uint8)).save(f"d/{index}.jpg")
    with pytest.raises(InputError, match=r"0\.jpg shows no digit.* 4 of 5 pictures"):
        given("d", DIGITS)
