"""Keras beside the TF1 graph: `probe.py` takes single steps on both, `findings.py` reports them."""

from legacy_graph.compare.command import build_parser, compare

__all__ = ["build_parser", "compare"]
