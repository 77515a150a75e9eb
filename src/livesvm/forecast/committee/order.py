"""The order in which a committee takes the rows of a table that has none."""

import numpy as np

TUNING_ROWS = 1216
LONGEST_REPEAT = 16  # neighbouring rows with the same inputs
HELD_BACK = 8  # one row in this many of a sorted table is kept from its settings
_GOLDEN = (np.sqrt(5) - 1) / 2
_STRETCHES = 16
_SORTED_SHARE = 0.5  # of the results' variance, between the stretches
_FEWEST = 2 * _STRETCHES
_SAMPLE = 4000


def scrambled(rows: np.ndarray, is_sorted: bool) -> np.ndarray:
    """Any long run of the result is spread evenly over `rows`.

    Unless they are sorted, neighbours stay together, since they may be tests of one sample.
    """
    chunks = np.arange(len(rows)) // (1 if is_sorted else LONGEST_REPEAT)
    return rows[np.argsort((chunks + 1) * _GOLDEN % 1, kind="stable")]


def tuning_rows(known: np.ndarray, has_time: bool, is_sorted: bool) -> np.ndarray:
    """Those of `known` that settings are learned from, in the order in which they are taken."""
    if has_time:
        return known[-TUNING_ROWS:]
    return scrambled(known, is_sorted)[: min(TUNING_ROWS, len(known) - is_sorted * (len(known) // HELD_BACK))]


def share_between(values: np.ndarray, stretches: int) -> float:
    """Of the variance of `values`, which has a column for each output, the share between stretches of its rows."""
    centred = values - values.mean(axis=0)
    between = sum(len(part) * (part.mean(axis=0) ** 2).sum() for part in np.array_split(centred, stretches))
    total = (centred**2).sum()
    return float(between / total) if total > 0 else 1.0


def is_sorted(labels: np.ndarray, has_classes: bool) -> bool:
    """Whether like results lie together, as in a file sorted by them. Rows added to such a file do not hide it."""
    if len(labels) < _FEWEST:
        return False
    labels = labels[:: 1 + len(labels) // _SAMPLE]
    if has_classes:
        shares = np.unique(labels, return_counts=True)[1] / len(labels)
        return bool(np.mean(labels[1:] != labels[:-1]) <= (1 - _SORTED_SHARE) * (1 - shares @ shares))
    ranks = np.sort(labels).searchsorted(labels)
    return share_between(ranks[:, None].astype(np.float64), _STRETCHES) > _SORTED_SHARE
