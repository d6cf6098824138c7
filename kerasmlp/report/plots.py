"""Line charts as PNG or SVG, and sheets of captioned images."""

import io
import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from kerasmlp.progress import printable

COLORS = (
    "#2563b0", "#e07b00", "#1a9467", "#c8372d", "#8458b3",
    "#7a5230", "#d967ad", "#666666", "#a3a316", "#17a9c4",
)  # fmt: skip
NARROW, MEDIUM, WIDE = 3.4, 6.4, 9.6  # inches
LEGEND = {"frameon": False, "columnspacing": 1.2, "handletextpad": 0.4, "handlelength": 1.4}
TILE, CELL_WIDTH, CELL_HEIGHT = 84, 128, 132

_FONT_SIZE = 10
_MAKER = ("Software", "kerasmlp")
_DRAWING = threading.Lock()  # Matplotlib's settings and font cache are not safe across threads
_STYLE: Any = {
    "font.size": _FONT_SIZE,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "text.parse_math": False,  # users' text stays text
    "text.usetex": False,
    "svg.fonttype": "none",  # text as text: small, quick, and open to editing
    "svg.hashsalt": "kerasmlp",  # the same bytes each time
}


class Line(NamedTuple):
    label: str
    x: Any
    y: Any
    color: int = 0
    style: str = "-"


@dataclass
class Panel:
    title: str
    lines: Sequence[Line]
    x_label: str = "epoch"
    is_percent: bool = False
    is_log: bool = False
    x_scale: str = "whole"  # or "linear", or "log"
    y_range: tuple[float, float] | None = None


@contextmanager
def drawing() -> Iterator[None]:
    import matplotlib

    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # In an SVG the browser supplies the letters that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(width: float, height: float) -> Any:
    """Callers place their axes by hand: automatic layout would draw everything twice."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=100, facecolor="white")


def plain(text: str) -> str:
    return " ".join(printable(text).split())


def text_width(text: str) -> float:
    """In inches."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    return text_to_path.get_text_width_height_descent(text, FontProperties(), False)[0] / 72


def style(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e8ef")
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])


def encoded(figure: Any, file: str) -> bytes:
    """As SVG or PNG, by the file's name."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    if file.endswith(".svg"):
        buffer = io.BytesIO()
        FigureCanvasSVG(figure).print_svg(buffer, metadata={"Date": None})
        return buffer.getvalue()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return _png(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))


def _png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    tags = PngImagePlugin.PngInfo()
    tags.add_text(*_MAKER)
    picture.save(buffer, "PNG", compress_level=3, pnginfo=tags)
    return buffer.getvalue()


def is_own_picture(path: Path) -> bool:
    with path.open("rb") as file:
        return "\0".join(_MAKER).encode() in file.read(100)


def chart(panels: Sequence[Panel], file: str = ".png", width: float = WIDE) -> bytes:
    """Panels side by side, over one legend."""
    labels = list(dict.fromkeys(line.label for p in panels for line in p.lines if line.label))
    with drawing():
        texts = [_shortened(plain(label), width - 0.6) for label in labels]
        widest = max(map(text_width, texts), default=0)
        columns = max(1, min(5, int(width / (widest + 0.45))))
        below = 0.6 + 0.22 * math.ceil(len(labels) / columns)
        tall = 2.4 if width == NARROW else 2.85
        height, share = below + tall + 0.35, 1 / len(panels)
        figure = new_figure(width, height)
        handles: dict[str, Any] = {}
        for index, panel in enumerate(panels):
            box = (index * share + 0.8 / width, below / height, share - 1.05 / width, tall / height)
            axes = figure.add_axes(box)
            handles |= {line.label: _draw(axes, line) for line in panel.lines}
            _label(axes, panel)
        if labels:
            shown = [handles[label] for label in labels]
            figure.legend(shown, texts, loc="lower center", ncols=columns, **LEGEND)
        return encoded(figure, file)


def _shortened(text: str, width: float) -> str:
    text = text[:200]
    while text_width(text) > width:
        text = text[: len(text) * 9 // 10 - 1] + "…"
    return text


def _draw(axes: Any, line: Line) -> Any:
    form = "o-" if len(line.x) < 3 and line.style == "-" else line.style
    color = COLORS[line.color % len(COLORS)]
    return axes.plot(line.x, line.y, form, color=color, linewidth=1.4, markersize=5)[0]


def _label(axes: Any, panel: Panel) -> None:
    from matplotlib import ticker

    style(axes)
    axes.set_title(plain(panel.title), loc="left", fontsize=_FONT_SIZE + 1, y=1.01)
    axes.set_xlabel(panel.x_label)
    if panel.x_scale == "whole":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, min_n_ticks=1))
    elif panel.x_scale == "log":
        axes.set_xscale("log")
        places = sorted({x for line in panel.lines for x in line.x})
        is_grid = len(places) <= 9 and min(np.diff(np.log(places)), default=1) > 0.4
        if is_grid or places[-1] < 10 * places[0]:
            axes.set_xticks(places if is_grid else [places[0], places[-1]])
        elif places[-1] < 300 * places[0]:
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        else:
            axes.xaxis.set_major_locator(ticker.LogLocator(numticks=4))
        axes.xaxis.set_major_formatter("{x:.3g}")
    if panel.is_log:
        axes.set_yscale("log")
    axes.minorticks_off()
    # Five digits at most, which is what the margin has room for.
    axes.yaxis.set_major_formatter(
        (lambda value, _: f"{100 * value:.5g}%") if panel.is_percent else "{x:.5g}"
    )
    if panel.y_range:
        low, high = sorted(panel.y_range)
        room = 0.06 * (high - low) + 1e-4
        axes.set_ylim(low - room, high + room)


def sheet(tiles: Sequence[tuple[np.ndarray | str, Sequence[str]]], columns: int = 6) -> bytes:
    """Images, or short texts in their place, each above two lines of caption."""
    import matplotlib

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)
    zoom = 2 if len(tiles) == 1 or isinstance(tiles[0][0], str) else 1
    side, width, height = TILE * zoom, CELL_WIDTH * zoom, CELL_HEIGHT + TILE * (zoom - 1)
    columns = min(columns // zoom, len(tiles))
    picture = Image.new("RGB", (columns * width, math.ceil(len(tiles) / columns) * height), "white")
    draw = ImageDraw.Draw(picture)

    def write(x: int, y: int, text: str, color: str) -> None:
        text = " ".join(text.split())[:80]
        while font.getlength(text) > width - 6:
            text = text[:-2] + "…"
        draw.text((x + width // 2, y), text, fill=color, font=font, anchor="mt")

    for index, (content, captions) in enumerate(tiles):
        x, y = index % columns * width, index // columns * height + 4
        if isinstance(content, str):
            draw.rectangle((x + 2, y, x + width - 2, y + side), fill="#f4f5f8")
            for row, text in enumerate(content.splitlines()[: side // 16]):
                write(x, y + 5 + 16 * row, text, "#505a6b")
        else:
            image = ImageOps.contain(Image.fromarray(content), (side, side), _filter(content, side))
            picture.paste(image, (x + (width - image.width) // 2, y + (side - image.height) // 2))
        for row, text in enumerate(captions):
            write(x, y + side + 6 + 16 * row, text, "#505a6b" if row else "#1c2330")
    return _png(picture)


def _filter(pixels: np.ndarray, side: int) -> Image.Resampling:
    return Image.Resampling.NEAREST if max(pixels.shape) <= side else Image.Resampling.LANCZOS
