"""The verdict, tables and page of a comparison."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from kerasmlp.report import plots
from kerasmlp.report.curves import SPLIT_NAMES, curve, watched_split
from kerasmlp.report.document import Heading, Picture, Table, Text, percent, write_document
from kerasmlp.store import StoredRun
from legacy_graph.compare.probe import TOLERANCE, Difference


@dataclass
class Findings:
    folder: Path
    keras_run: StoredRun
    graph_run: StoredRun
    differences: list[Difference]
    drift: list[tuple[int, float]]

    @property
    def sides(self) -> dict[str, StoredRun]:
        return {"Keras": self.keras_run, "TF1 graph": self.graph_run}

    @property
    def first_disagreement(self) -> Difference | None:
        return next((found for found in self.differences if not found.agrees), None)

    @property
    def verdict(self) -> str:
        if first := self.first_disagreement:
            return (
                f"Keras and the graph disagree, first in {first.layer}, {first.quantity}, at step "
                f"{first.step}: by {first.gap:.1e}, where {TOLERANCE:g} is allowed."
            )
        steps = sum(found.quantity == "loss" for found in self.differences)
        gap = max(found.gap for found in self.differences)
        verdict = (
            f"Keras and the graph agree: over {steps} single steps from equal state, the largest "
            f"difference is {gap:.1e}, where {TOLERANCE:g} is allowed."
        )
        if diverged := [name for name, run in self.sides.items() if not run.finished]:
            verdict += f" But the full run diverged in: {', '.join(diverged)}."
        return verdict

    def largest(self) -> list[Difference]:
        """For each quantity, the step where the sides differ most."""
        worst: dict[tuple[str, str], Difference] = {}
        for found in self.differences:
            key = (found.layer, found.quantity)
            worst[key] = max(worst.get(key, found), found, key=lambda one: one.gap)
        return list(worst.values())

    def step_table(self) -> Table:
        rows = [
            [d.layer, d.quantity, str(d.step), f"{d.keras:.7g}", f"{d.graph:.7g}", f"{d.gap:.1e}",
             "yes" if d.agrees else "NO"]
            for d in self.largest()
        ]  # fmt: skip
        header = ["layer", "quantity", "step", "Keras", "TF1 graph", "difference", "agree"]
        caption = "Single steps: root mean squares, at the step with the largest difference"
        return Table(caption, header, rows, names=2)

    def run_table(self) -> Table:
        rows = []
        for name, run in self.sides.items():
            result, seconds = run.result, [row["seconds"] for row in run.history] or [0]
            scores = map(
                percent, (result.train_accuracy, result.val_accuracy, result.test_accuracy)
            )
            epoch = median(seconds[1:] or seconds)
            rows.append([name, *scores, f"{epoch:.3f}", f"{result.train_seconds:.1f}"])
        header = ["", "train", "validation", "test", "seconds per epoch", "seconds in all"]
        return Table("Full runs: accuracy and speed", header, rows)

    def write_report(self, title: str) -> None:
        split = watched_split(list(self.sides.values()))

        def lines(shown: str, measure: str) -> list[plots.Line]:
            return [
                plots.Line(name, *curve(run, shown, measure), index, ("-", "--")[index])
                for index, (name, run) in enumerate(self.sides.items())
            ]

        name = f"{SPLIT_NAMES[split].capitalize()} accuracy"
        accuracy = plots.Panel(name, lines(split, "accuracy"), is_percent=True)
        curves = plots.chart([accuracy, plots.Panel("Train loss", lines("train", "loss"))])
        steps, gaps = np.array(self.drift).T
        free = plots.Line("largest difference in any weight", steps, gaps.clip(1e-10))
        limit = plots.Line(
            "tolerance of a single step", steps, np.full(len(steps), TOLERANCE), 7, ":"
        )
        drift = plots.chart([plots.Panel("Free drift", [free, limit], "step", is_log=True)])
        note = (
            "Both sides run freely from the same start. Once rounding puts one relu unit on either "
            "side of zero they part, though both are right, so the verdict does not use this."
        )
        write_document(
            self.folder,
            title,
            [
                Text(self.verdict, "lead"),
                self.step_table(),
                Text(
                    "A difference is the largest of any element, relative where values pass 1.",
                    "note",
                ),
                self.run_table(),
                Heading("Curves"),
                Picture("curves.png", "Both full runs.", curves),
                Picture("drift.png", note, drift),
            ],
        )
