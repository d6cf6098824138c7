"""Progress: a bar on a terminal or in a notebook, and plain lines in a pipe."""

import html
import math
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

EPOCH_LINES = 100
SWEEP_LINE_SECONDS = 15
REDRAW_SECONDS = 0.25


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def say(text: str) -> None:
    # Notebooks paint stderr red, as if something had gone wrong.
    print(printable(text), file=sys.stdout if in_notebook() else sys.stderr, flush=True)


class Listener:
    """Hears of progress. This one says nothing."""

    def note(self, text: str) -> None: ...

    def advanced(self, runs: float) -> None: ...

    def logged(self, step: int, loss: float, accuracy: float) -> None: ...

    def epoch_ended(self, epoch: dict[str, Any]) -> None: ...


class _Lines(Listener):
    def __init__(self, runs: int, epochs: int) -> None:
        self.runs, self.epochs = runs, epochs
        self._done, self._said, self._lock = 0.0, time.monotonic(), threading.Lock()

    def note(self, text: str) -> None:
        with self._lock:
            say(text)

    def status(self, text: str) -> None:
        self.note(text)

    def advanced(self, runs: float) -> None:
        self._done += runs
        if self.runs > 1 and time.monotonic() - self._said > SWEEP_LINE_SECONDS:
            self._said = time.monotonic()
            self.note(f"{self._done / self.runs:.0%} of {self.runs} runs trained")

    def logged(self, step: int, loss: float, accuracy: float) -> None:
        if self.runs == 1:
            self.status(f"  step {step}  loss {loss:.4f}  accuracy {accuracy:.2%}")

    def epoch_ended(self, epoch: dict[str, Any]) -> None:
        number = epoch["epoch"]
        is_shown = number % math.ceil(self.epochs / EPOCH_LINES) == 0 or number == self.epochs
        if self.runs == 1 and is_shown:
            names = {"accuracy": "train", "val_accuracy": "val", "test_accuracy": "test"}
            scores = "".join(f"  {name} {epoch[k]:.2%}" for k, name in names.items() if k in epoch)
            self.status(f"epoch {number}/{self.epochs}  loss {epoch['loss']:.4f}{scores}")


class _Bar(_Lines):
    def __init__(self, runs: int, epochs: int) -> None:
        from rich import console, progress

        super().__init__(runs, epochs)
        self.bar = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True),
            redirect_stdout=False,
            refresh_per_second=1 / REDRAW_SECONDS,
        )
        self._task = self.bar.add_task(f"{runs} runs" if runs > 1 else "starting", total=runs)

    def note(self, text: str) -> None:
        self.bar.console.print(printable(text), markup=False, highlight=False, emoji=False)

    def status(self, text: str) -> None:
        self.bar.update(self._task, description=text)

    def advanced(self, runs: float) -> None:
        self.bar.advance(self._task, runs)

    def logged(self, step: int, loss: float, accuracy: float) -> None: ...


class _NotebookBar(_Lines):
    """One output that is redrawn in place. It needs no widgets, so any front end shows it."""

    def __init__(self, runs: int, epochs: int) -> None:
        from IPython.display import DisplayHandle

        super().__init__(runs, epochs)
        self._status = f"{runs} runs" if runs > 1 else "starting"
        self._notes: list[str] = []
        self._output = DisplayHandle()
        self._output.display(self._picture(), raw=True)

    def _picture(self) -> dict[str, str]:
        share = self._done / self.runs
        text = f"{share:.0%}  {self._status}"
        bar = f'<progress value="{share:.3f}"></progress> {html.escape(text)}'
        notes = html.escape("\n".join(self._notes))
        box = f'<pre style="max-height: 8em; overflow: auto">{notes}</pre>'
        return {"text/plain": text, "text/html": bar + box}

    def draw(self) -> None:
        self._said = time.monotonic()
        self._output.update(self._picture(), raw=True)

    def note(self, text: str) -> None:
        self._notes.append(printable(text))
        self.advanced(0)

    def status(self, text: str) -> None:
        self._status = text

    def advanced(self, runs: float) -> None:
        with self._lock:
            self._done += runs
            if time.monotonic() - self._said > REDRAW_SECONDS:
                self.draw()

    def logged(self, step: int, loss: float, accuracy: float) -> None: ...


@contextmanager
def showing_progress(runs: int, epochs: int, verbose: bool) -> Iterator[Listener]:
    if verbose and in_notebook():
        in_cell = _NotebookBar(runs, epochs)
        yield in_cell
        in_cell.draw()
    elif verbose and sys.stderr.isatty():
        listener = _Bar(runs, epochs)
        with listener.bar:
            yield listener
    else:
        yield _Lines(runs, epochs) if verbose else Listener()
