"""Which scaling suits a source."""

from kerasmlp.config.data_section import ScaleName
from kerasmlp.data.source import Source


def suitable_scale(source: Source, asked: ScaleName | None) -> ScaleName:
    """The value of `data.scale` to train with. `asked` is the config's own, if it has one."""
    if source.has_pixels:
        return asked or "unit"
    if asked in (None, "unit", "centered"):
        return "robust"
    return asked
