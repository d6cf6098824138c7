"""Run as a module, this rewrites the config reference from the schema."""

import json
import re
import shlex
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from kerasmlp.cli.main import build_parser
from kerasmlp.cli.options import overrides
from kerasmlp.config.files import bundled_config
from kerasmlp.config.schema import PARAMETERS, fields
from kerasmlp.config.settings import SECTIONS
from kerasmlp.config.sweep import read_experiment
from tests.helpers import ROOT, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = ROOT / "docs/config.md"


def with_current_keys(page):
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, field in fields().items():
        if key in SECTIONS and not field.description:
            continue
        meaning = " ".join(field.description.split())
        if get_origin(field.annotation) is Literal:
            meaning += f" One of {', '.join(f'`{name}`' for name in get_args(field.annotation))}."
        if key in PARAMETERS:
            meaning += f" For `{PARAMETERS[key][1]}` only."
        default = json.dumps(field.default).strip('"')
        lines.append(f"| `{key}` | `{default}` | {meaning} |")
    table = "\n".join(lines)
    return re.sub(r"(?s)(<!-- keys -->\n).*(<!-- /keys -->)", rf"\1{table}\n\2", page)


def blocks(language):
    texts = (page.read_text() for page in PAGES)
    return [block for text in texts for block in re.findall(rf"(?s)```{language}\n(.*?)```", text)]


def test_the_config_reference_equals_the_schema():
    page = REFERENCE.read_text()
    assert "`optimizer.momentum`" in page
    assert page == with_current_keys(page), "run: python -m tests.test_docs"


def test_documented_commands_and_configs_are_valid():
    script = "".join(blocks("sh")).replace("\\\n", "")
    lines = re.findall(r"(?m)\bkerasmlp[- ][a-z]+ .*$", script)
    assert len(lines) > 10
    for name, file in re.findall(r"kerasmlp configs (\w+) > (\S+)", script):
        write(Path(file), bundled_config(name).read_text())
    for line in lines:
        argv = shlex.split(line.split(" > ")[0].replace("kerasmlp-", "kerasmlp "), comments=True)
        arguments = build_parser().parse_args(argv[1:])
        if argv[1] == "train":
            assert read_experiment(arguments.config, overrides(arguments))[1]
    for block in blocks("yaml"):
        assert read_experiment(write(Path("c.yaml"), block))[1]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: str(len(code)))
def test_documented_python_runs(code):
    names = {}
    exec(code, names)
    assert names["model"]


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / file).exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file).read_text())
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


if __name__ == "__main__":
    REFERENCE.write_text(with_current_keys(REFERENCE.read_text()))
