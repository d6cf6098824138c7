"""python -m benchmarks [SECTION]...: measure, print, and keep the figures in logs/benchmarks/."""

import argparse
import json
from functools import partial
from pathlib import Path

from benchmarks import (
    accuracy,
    chart,
    cluster,
    commands,
    conversion,
    epochs,
    faults,
    graph,
    grids,
    prediction,
    reading,
    release,
    search,
    suite,
    tables,
    verdicts,
)

SECTIONS = {
    "epochs": epochs.measure,
    "overhead": commands.overhead,
    "sizes": commands.sizes,
    "long_sweep": commands.long_sweep,
    "million_rows": tables.million_rows,
    "prediction": tables.prediction,
    "graph": graph.measure,
    "cluster": cluster.measure,
    "faults": faults.measure,
    "release": release.measure,
    "grids": grids.measure,
    "cold_prediction": prediction.measure,
    "reading": reading.measure,
    "conversion": conversion.measure,
    "verdicts": verdicts.measure,
    "search": search.measure,
    "suite": suite.measure,
    "recipe_sizes": suite.sizes,
    "photos": accuracy.photos,
    "function_costs": accuracy.function_costs,
    "classics": accuracy.classics,
    "fast": accuracy.fast_recipe,
    "fashion_best": partial(accuracy.long_recipe, "fashion_best"),
    "best": partial(accuracy.long_recipe, "best"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    folder = Path("logs/benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().sections or SECTIONS:
        figures = SECTIONS[name]()
        (folder / f"{name}.json").write_text(json.dumps(figures, indent=1) + "\n")
        print(f"\n{name}", *(f"  {key}: {value}" for key, value in figures.items()), sep="\n")
        if name == "epochs":
            chart.draw(figures, folder / "speed.png")
