"""Scoring a model on labelled data, without taking the rows that it trained on for new ones."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.source import Source
from kerasmlp.data.sources import Sources, locate, read_source
from kerasmlp.errors import InputError
from kerasmlp.inference.batch import Batch, batch_rows
from kerasmlp.inference.cell_counts import CellCounts
from kerasmlp.inference.labelled_inputs import class_indices, labelled_batches, source_batches
from kerasmlp.inference.portable import ONNX_LOSS, Function, onnx_function, read_portable
from kerasmlp.inference.scores import Scores, summarize
from kerasmlp.inference.seen_rows import are_seen, labelled_fingerprints, read_seen_rows
from kerasmlp.store import StoredRun

SPLIT_NAMES = {"test": "test", "val": "validation"}


@dataclass
class Evaluator:
    score: Callable[[Batch], np.ndarray]
    recipe: Recipe
    link: str | None
    run: StoredRun | None
    is_as_trained: bool  # so that the scores which training stored are this model's

    def labelled(self, data: Any, label: str | None) -> Scores:
        if isinstance(data, str | os.PathLike):
            data = locate(data)
        name = str(data) if isinstance(data, str | Path) else "The data"
        settings = self.run.config.data if self.run else Data()
        seen = read_seen_rows(self.run.folder) if self.run else None
        scores = self._scored(labelled_batches(data, self.recipe, settings, label), name, seen)
        if self.run and (source := _own_source(self.run, data, scores)):
            scores = self._held_out(self.run, source)
            scores.notes[0] = f"{name} is what this run trained on. {scores.notes[0]}"
        elif scores.seen_rows:
            scores.notes.append(_seen_note(scores))
        return scores

    def own_rows(self) -> Scores:
        run = self.run
        if run is None:
            raise InputError("This model has no test rows of its own. Give labelled data.")
        if not _held_out_split(run):
            raise InputError(f"{run.folder} has no test or validation rows. Give data to score.")
        try:
            source = Sources().read(run.config.data)
            if source.hash != run.result.data_hash:
                raise InputError(
                    f"{source.name} has changed since training, so its held-out rows cannot be "
                    "found again. Give the data to score."
                )
        except InputError:
            if scores := self._stored(run, "The data cannot be read again as it was"):
                return scores
            raise
        return self._held_out(run, source)

    def _held_out(self, run: StoredRun, source: Source) -> Scores:
        split = _held_out_split(run)
        assert split is not None
        if split == "val" and run.result.blend:
            # Each row was held out from some members, but the blend as a whole has seen them all.
            if scores := self._stored(run, "A blend has trained on its validation rows"):
                return scores
            raise InputError(f"{run.folder} has no test rows. Give new data to score.")
        if stored := run.held_out(split):
            rows = stored.rows
        else:
            from kerasmlp.store.migrate import format_1_rows

            rows = format_1_rows(source.labels, source.own_test_rows, run.config)[split]
        scores = self._scored(source_batches(source, rows, self.recipe), source.name, None)
        return _of_split(scores, split)

    def _stored(self, run: StoredRun, reason: str) -> Scores | None:
        split = _held_out_split(run)
        stored = run.held_out(split) if split and self.is_as_trained else None
        if split is None or stored is None:
            return None
        scores = _of_split(self._summarized(stored.labels, stored.scores), split)
        scores.notes.append(f"{reason}, so these are the scores that training stored.")
        return scores

    def _scored(self, batches: Iterator[Batch], name: str, seen: np.ndarray | None) -> Scores:
        # IDX files number the classes that tensorflow-datasets names.
        origin = self.run.config.data.source if self.run else ""
        is_numbered = origin.startswith(("fashion_mnist", "tfds:"))
        truths, parts, prints, counts = [], [], [], CellCounts()
        for batch in batches:
            truths.append(class_indices(batch.labels or [], self.recipe.classes, name, is_numbered))
            parts.append(self.score(batch))
            counts.add(batch)
            if seen is not None:
                encoded = batch.x if batch.encoded is None else batch.encoded
                prints.append(labelled_fingerprints(encoded, truths[-1]))
        if not truths:
            raise InputError(f"{name} has no rows to score.")
        labels, outputs = np.concatenate(truths), np.concatenate(parts)
        parts.clear()
        scores = self._summarized(labels, outputs)
        scores.counts = counts
        if seen is not None:
            is_new = ~are_seen(np.concatenate(prints), seen)
            scores.seen_rows = len(labels) - int(is_new.sum())
            if is_new.any():
                scores.new_accuracy = float(np.mean((outputs.argmax(axis=1) == labels)[is_new]))
        return scores

    def _summarized(self, labels: np.ndarray, outputs: np.ndarray) -> Scores:
        function = _loss_function(self.run) if self.run else None
        loss = None
        if function:
            total, size = 0.0, batch_rows(self.recipe)
            for start in range(0, len(labels), size):
                part = slice(start, start + size)
                targets = labels[part, None] == np.arange(outputs.shape[1])
                losses = function(targets.astype(np.float32), outputs[part])
                total += float(np.mean(losses, dtype=np.float64)) * len(targets)
            loss = total / len(labels)
        return summarize(labels, outputs, self.link, loss, self.recipe.classes)


def _loss_function(run: StoredRun) -> Function | None:
    """From one-hot targets and scores to a loss per row. A user's own loss is never imported."""
    content = read_portable(run.folder / ONNX_LOSS)
    if content and (function := onnx_function(content)):
        return function
    if ":" in run.config.loss.name:
        return None
    from kerasmlp.backend import tf
    from kerasmlp.model.objective import build_loss

    loss = build_loss(run.config)
    return lambda targets, scores: loss.call(tf.constant(targets), tf.constant(scores)).numpy()


def _held_out_split(run: StoredRun) -> str | None:
    return next((split for split in SPLIT_NAMES if run.result.rows.get(split)), None)


def _of_split(scores: Scores, split: str) -> Scores:
    scores.split = split
    scores.notes.append(f"Scored on the run's {scores.rows:,} {SPLIT_NAMES[split]} rows.")
    return scores


def _own_source(run: StoredRun, data: Any, scores: Scores) -> Source | None:
    """`data` as training read it, if it is the very data of a run that held rows out."""
    sizes = run.result.rows
    # Reading it again is slow, so first see whether the counts allow it.
    may_be = scores.rows == sum(sizes.values()) or (scores.seen_rows or 0) >= sizes.get("train", 1)
    if not may_be or not _held_out_split(run):
        return None
    try:
        source = read_source([data], run.config.data)
    except InputError:
        return None
    return source if source.hash == run.result.data_hash else None


def _seen_note(scores: Scores) -> str:
    if scores.new_accuracy is None or scores.seen_rows is None:
        return (
            f"All {scores.rows:,} rows equal rows that the run trained or validated on, so these "
            "figures say nothing of new data."
        )
    return (
        f"{scores.seen_rows:,} of these {scores.rows:,} rows equal rows that the run trained or "
        f"validated on. On the other {scores.rows - scores.seen_rows:,}, the accuracy is "
        f"{scores.new_accuracy:.2%}."
    )
