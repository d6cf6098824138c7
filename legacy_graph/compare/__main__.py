from kerasmlp.cli.shell import run_and_exit
from legacy_graph.compare import build_parser

run_and_exit(build_parser())
