"""Ships the top-level configs/ folder inside the package, which pyproject.toml cannot discover."""

from setuptools import find_namespace_packages, setup

setup(
    packages=[
        *find_namespace_packages(include=["kerasmlp*", "legacy_graph*"], exclude=["*__pycache__"]),
        "kerasmlp.bundled_configs",
    ],
    package_dir={"kerasmlp.bundled_configs": "configs"},
    package_data={"": ["*.yaml", "*.gz", "*.csv", "*.jpg", "*.jinja", "NOTICE", "py.typed"]},
)
