"""A TF1 model of dense layers as a plain Keras model. `conversion.py` has the steps in order."""

from legacy_graph.convert.command import build_parser, convert

__all__ = ["build_parser", "convert"]
