"""A report as a list of blocks, written once as HTML and once as Markdown."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jinja2

from kerasmlp.system import write_whole

REPORT = "report.html"
FILES = "report_files"


@dataclass
class Heading:
    text: str


@dataclass
class Text:
    text: str
    style: str = ""  # "lead" or "note"


@dataclass
class Code:
    text: str


@dataclass
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1  # leading columns that hold names, not figures
    shades: Sequence[Sequence[str]] = field(default_factory=list)  # a CSS colour per cell


@dataclass
class Picture:
    file: str  # relative to the report
    caption: str
    content: bytes  # PNG or SVG, by the file's name
    is_wide: bool = False  # on a phone it scrolls, since it would be too small to read

    @property
    def address(self) -> str:
        """The picture itself as an address, so that the page needs no other file."""
        kind = "svg+xml" if self.file.endswith(".svg") else "png"
        return f"data:image/{kind};base64,{base64.b64encode(self.content).decode()}"


@dataclass
class Gallery:
    pictures: Sequence[Picture]


@dataclass
class Folded:
    """A section that opens on a click."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Code | Table | Picture | Gallery | Folded


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if abs(value) < 1e4 else f"{value:.3g}"


def write_document(folder: Path, title: str, blocks: Sequence[Block]) -> None:
    for block in blocks:
        for picture in _pictures(block):
            (folder / picture.file).parent.mkdir(exist_ok=True)
            write_whole(folder / picture.file, picture.content)
    write_whole(
        folder / "report.md", "\n\n".join([f"# {_plain(title)}", *map(_markdown, blocks)]) + "\n"
    )
    # Last, so that its presence shows that the rest was written.
    write_whole(folder / REPORT, _template().render(title=title, blocks=blocks))


def _pictures(block: Block) -> Sequence[Picture]:
    if isinstance(block, Folded):
        return [picture for inner in block.blocks for picture in _pictures(inner)]
    if isinstance(block, Gallery):
        return block.pictures
    return [block] if isinstance(block, Picture) else []


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html.jinja")


def _plain(text: str) -> str:
    """Text that Markdown leaves as text."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _markdown(block: Block, marks: str = "##") -> str:
    match block:
        case Heading(text):
            return f"{marks} {_plain(text)}"
        case Folded(title, blocks):
            inner = (_markdown(inner, marks + "#") for inner in blocks)
            return "\n\n".join([f"{marks} {_plain(title)}", *inner])
        case Text(text, style):
            return f"**{_plain(text)}**" if style == "lead" else _plain(text)
        case Code(text):
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
            return f"{fence}\n{text}\n{fence}"
        case Table(caption, header, rows, names):
            rule = ["---"] * names + ["---:"] * (len(header) - names)
            lines = [map(_plain, header), rule, *(map(_plain, row) for row in rows)]
            table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
            return f"{_plain(caption)}\n\n{table}" if caption else table
        case _:
            return "\n\n".join(
                f"![{_plain(picture.caption)}]({picture.file})\n\n{_plain(picture.caption)}"
                for picture in _pictures(block)
            )
