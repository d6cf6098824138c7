"""Random, stratified ways to divide rows. A unit is a set of rows that must stay together."""

import numpy as np

# Units are dealt one at a time up to about this many, and in bundles beyond.
_BUNDLES = 2000


def hold_out(
    labels: np.ndarray, units: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Mark about `count` rows, each class in proportion, but never all the rows of a class."""
    if not count:
        return np.zeros(len(labels), bool)
    taken = _hold_out_rows(labels, count, random)
    if not np.isin(units[taken], units[~taken]).any():
        return taken
    share = count / len(labels)
    taken = _deal_units(labels, units, np.array([1 - share, share]), random) == 1
    for label in np.setdiff1d(labels[taken], labels[~taken]):
        own = labels == label
        if taken[own].all():
            taken[units == random.choice(units[own])] = False
    return taken


def deal_folds(
    labels: np.ndarray, units: np.ndarray, folds: int, random: np.random.Generator
) -> np.ndarray:
    """Each row's fold, counted from 0. Folds are as equal in size and classes as units allow."""
    if np.bincount(units).max() > 1:
        return _deal_units(labels, units, np.full(folds, 1 / folds), random)
    fold = np.empty(len(labels), np.int32)
    fold[_shuffled_by_class(labels, random)] = np.resize(random.permutation(folds), len(labels))
    return fold


def _shuffled_by_class(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    shuffled = random.permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]


def _ranks(sorted_labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's place within its class, and the size of that class."""
    sizes = np.bincount(sorted_labels)
    starts = np.cumsum(sizes) - sizes
    return np.arange(len(sorted_labels)) - starts[sorted_labels], sizes[sorted_labels]


def _hold_out_rows(labels: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    by_class = _shuffled_by_class(labels, random)
    rank, size = _ranks(labels[by_class])
    # Spreading each class evenly over [0, 1) makes any prefix proportional.
    position = np.where(rank == size - 1, np.inf, (rank + 0.5) / size)
    order = np.argsort(position, kind="stable")
    # Classes of one size tie for the last places. Their order settles that, unless it would
    # favour many classes or leave some out.
    tied = np.flatnonzero(position[order] == position[order[count - 1]])
    if len(tied) > 10 or (rank[order[tied]] == 0).any():
        order[tied] = random.permutation(order[tied])
    chosen = order[:count]
    taken = np.zeros(len(labels), bool)
    taken[by_class[chosen[np.isfinite(position[chosen])]]] = True
    return taken


def _deal_units(
    labels: np.ndarray, units: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each row's part. Large units go first, each to the part that is shortest of its classes."""
    bundles = _bundled(labels, units, len(shares), random)
    class_sizes, sizes = np.bincount(labels), np.bincount(bundles)
    pairs, counts = np.unique(bundles * len(class_sizes) + labels, return_counts=True)
    owners, classes = np.divmod(pairs, len(class_sizes))
    bounds = np.searchsorted(owners, np.arange(len(sizes) + 1))
    # Without the jitter, units of distinct sizes would fall alike for every seed.
    order = np.argsort(-sizes * random.uniform(0.5, 1.5, len(sizes)))
    held = np.zeros((len(shares), len(class_sizes)))
    totals = np.zeros(len(shares))
    part_of = np.empty(len(sizes), np.int32)
    for dealt, bundle in enumerate(order):
        own = slice(bounds[bundle], bounds[bundle + 1])
        present, added = classes[own], counts[own]
        class_fill = (held[:, present] + added / 2) @ (added / class_sizes[present]) / sizes[bundle]
        total_fill = (totals + sizes[bundle] / 2) / len(labels)
        fill = (class_fill + total_fill) / shares
        if len(order) - dealt <= np.count_nonzero(totals == 0):
            fill[totals > 0] = np.inf  # no part may stay empty
        part = part_of[bundle] = fill.argmin()
        held[part, present] += added
        totals[part] += sizes[bundle]
    return part_of[bundles]


def _bundled(
    labels: np.ndarray, units: np.ndarray, parts: int, random: np.random.Generator
) -> np.ndarray:
    """Each row's bundle: a random set of units of one class, or one unit where they are few."""
    _, first_rows, units = np.unique(units, return_index=True, return_inverse=True)
    if len(first_rows) <= _BUNDLES:
        return units
    unit_labels = labels[first_rows]
    per_class = max(10 * parts, _BUNDLES // len(np.unique(unit_labels)))
    by_class = _shuffled_by_class(unit_labels, random)
    rank, size = _ranks(unit_labels[by_class])
    # The root gives bundles of all sizes, so that the small ones can even the parts out.
    place = np.where(size <= per_class, rank, np.sqrt(rank / size) * per_class).astype(np.int64)
    bundles = np.empty(len(first_rows), np.int64)
    bundles[by_class] = unit_labels[by_class].astype(np.int64) * per_class + place
    return np.unique(bundles, return_inverse=True)[1][units]
