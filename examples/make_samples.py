"""Makes the files that `kerasmlp samples` copies. Nothing in them is real."""

import csv
import datetime
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.interpolate import make_interp_spline

from kerasmlp.cli.samples import SAMPLES

COLUMNS = ("id", "weight", "length", "city", "fragile", "sent", "kind")
CITIES = ("Zürich", "Málaga", "Leeds", "Lyon", "Kraków")
TYPICAL = {"letter": (0.4, 28), "box": (4, 45), "pallet": (30, 95)}  # kilograms, centimetres


def parcel(number: int, random: np.random.Generator) -> list[object]:
    """Weight and length tell most, fragile a little, and the city and the date nothing."""
    kind = random.choice(list(TYPICAL), p=[0.35, 0.45, 0.2])
    weight, length = TYPICAL[kind] * random.lognormal(0, [0.75, 0.3])
    fragile = "yes" if random.random() < (0.4 if kind == "box" else 0.08) else "no"
    sent = datetime.date(2025, 1, 1) + datetime.timedelta(int(random.integers(365)))
    weighed = f"{weight:.2f}" if random.random() > 0.03 else ""
    return [number, weighed, round(length), random.choice(CITIES), fragile, sent, kind]


def write_table(path: Path, rows: list) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def photo(random: np.random.Generator) -> Image.Image:
    """A 3 in blue ink, off centre, on paper that is lit from one side."""
    ink = Image.new("L", (320, 240))
    upper = [(160, 62), (190, 48), (216, 66), (204, 98), (180, 112)]
    lower = [(180, 112), (212, 122), (220, 156), (188, 182), (150, 170)]
    for stroke in (upper, lower):
        for x, y in make_interp_spline(range(5), stroke)(np.linspace(0, 4, 200)):
            ImageDraw.Draw(ink).circle((x, y), 4, fill=255)
    share = np.asarray(ink.filter(ImageFilter.GaussianBlur(1)))[..., None] / 255
    light = np.linspace(1, 0.75, 320)[:, None]
    pixels = light * ((1 - share) * (240, 235, 222) + share * (30, 40, 110))
    return Image.fromarray((pixels + random.normal(0, 2, share.shape)).clip(0, 255).astype("uint8"))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    rows = [parcel(number, random) for number in range(1, 1006)]
    write_table(SAMPLES / "parcels.csv", [COLUMNS, *rows[:1000]])
    write_table(SAMPLES / "new_parcels.csv", [row[:-1] for row in [COLUMNS, *rows[1000:]]])
    photo(random).save(SAMPLES / "photo.jpg", quality=80)
