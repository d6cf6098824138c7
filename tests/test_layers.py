import ast

from tests.helpers import ROOT

LAYERS = [
    {"errors", "system", "progress", "backend", "devices", "cache", "startup"},
    {"config"},
    {"data"},
    {"model"},
    {"stacking", "losses"},
    {"training"},
    {"store"},
    {"analysis"},
    {"report"},
    {"inference"},
    {"experiment"},
    {"cli", "estimator", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_down():
    package = ROOT / "kerasmlp"
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for first, *rest in imports(path):
            assert first != "legacy_graph", path
            if first == "kerasmlp":
                assert HEIGHT[rest[0]] <= HEIGHT[own], (path, rest)
