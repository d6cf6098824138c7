"""From a sweep's finished runs to one blended model. Nothing here reads or writes a file."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kerasmlp.analysis.blend import choose_blend, pooled
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.held_out import HeldOut
from kerasmlp.errors import InputError

_REPLICATE: Any = {"seed": True, "data": {"fold"}}
_ROWS_ASIDE = {"fold", "scale", "augment"}


class Candidate(NamedTuple):
    config: Config
    dataset: Dataset
    validation: HeldOut | None  # None where the run diverged or failed


class Choice(NamedTuple):
    factors: dict[int, float]  # by a member's place among the candidates; the weightiest first
    offset: np.ndarray
    validation: HeldOut

    def scores(self, of_member: Callable[[int], np.ndarray]) -> np.ndarray:
        total = sum(factor * of_member(place) for place, factor in self.factors.items())
        return (total + self.offset).astype(np.float32)

    def model(self, members: Mapping[int, Any]) -> Any:
        from kerasmlp.model.ensemble import blended

        models = [members[place] for place in self.factors]
        return blended(models, list(self.factors.values()), self.offset)


def check_blendable(configs: Sequence[Config], dataset_of: Callable[[Config], Dataset]) -> None:
    """One model needs one reading of its inputs, and test rows that no member has trained on."""
    first = dataset_of(configs[0])
    for config in configs:
        ours, theirs = (c.data.model_dump(exclude=_ROWS_ASIDE) for c in (config, configs[0]))
        if differing := [key for key in ours if ours[key] != theirs[key]]:
            raise InputError(f"sweep.ensemble needs one value of data.{differing[0]} for all runs.")
        dataset = dataset_of(config)
        if "val" not in dataset.rows:
            raise InputError("sweep.ensemble needs validation rows. Set data.folds, such as 5.")
        if dataset.recipe.columns != first.recipe.columns:
            raise InputError(
                "sweep.ensemble cannot blend seeds that each read the table from their own "
                "training rows. Set data.folds, such as 5, in place of data.validation."
            )


def choose_members(candidates: Sequence[Candidate]) -> Choice | None:
    """A setting enters with all its folds and seeds, or not at all. None where none is sound."""
    groups = defaultdict(list)
    for place, candidate in enumerate(candidates):
        groups[candidate.config.model_dump_json(exclude=_REPLICATE)].append(place)
    sound = []
    for places in groups.values():
        runs = [own for place in places if (own := candidates[place].validation) is not None]
        if len(runs) == len(places):
            sound.append((places, pooled(runs)))
    if not sound:
        return None
    # A rate that a search gave up early has held out fewer rows than the others.
    widest = max((held_out for _, held_out in sound), key=lambda held_out: len(held_out.rows))
    sound = [(places, own) for places, own in sound if np.array_equal(own.rows, widest.rows)]

    config, dataset, _ = candidates[sound[0][0][0]]
    shares = dataset.class_shares(config, np.union1d(dataset.rows["train"], widest.rows))
    weights = dataset.row_weights(config, widest.rows)
    blend = choose_blend([own for _, own in sound], shares, weights)

    factors: dict[int, float] = {}
    for setting, factor in blend.factors.items():
        places = sound[setting][0]
        # Under data.time, the early folds have learned from few rows.
        rows = np.array([len(candidates[place].dataset.rows["train"]) for place in places])
        factors |= dict(zip(places, (factor * rows / rows.sum()).tolist(), strict=True))
    return Choice(factors, blend.offset, blend.held_out)
