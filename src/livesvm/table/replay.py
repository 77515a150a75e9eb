"""`livesvm.evaluate.replay` for a table: the model's own scaling, settings and intervals, from past rows only."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from livesvm.evaluate import Progress, Schedule, score
from livesvm.table.design import Series, points_of
from livesvm.table.model import TableModel
from livesvm.table.search import play
from livesvm.table.stream import Stream

_SNAPSHOTS = 200


@dataclass(frozen=True)
class TargetReplay:
    """By scored row: those with a label. Classes are numbers, which `classes` names."""

    rows: np.ndarray
    actual: np.ndarray
    predictions: dict[str, np.ndarray]
    half_widths: np.ndarray | None
    classes: tuple[Any, ...]
    sizes: np.ndarray  # now and then: the row reached, the rows learned, and the support vectors

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        return {name: score(self.actual, guess, bool(self.classes)) for name, guess in self.predictions.items()}

    @property
    def covered(self) -> np.ndarray | None:
        return None if self.half_widths is None else np.abs(self.actual - self.predictions["model"]) <= self.half_widths

    @property
    def winner(self) -> str:
        """The model, unless a baseline did better."""
        scores = self.scores
        return min(scores, key=lambda name: -scores[name]["accuracy"] if self.classes else scores[name]["mse"])


@dataclass(frozen=True)
class TableReplay:
    model: TableModel
    schedule: Schedule
    targets: dict[str, TargetReplay]
    unusual: np.ndarray  # for each predicted row

    def summary(self) -> dict[str, Any]:
        covered = {name: each.covered for name, each in self.targets.items()}
        return {
            "rows_scored": len(np.unique(np.concatenate([each.rows for each in self.targets.values()]))),
            "scores": {name: each.scores for name, each in self.targets.items()},
            "coverage": {name: float(each.mean()) for name, each in covered.items() if each is not None},
            "unusual_share": float(self.unusual.mean()),
            "features": self.model.features_,
            "settings": {name: each._asdict() for name, each in self.model.settings_.items()},
        }


def replay_table(
    model: TableModel,
    table: pd.DataFrame,
    *,
    start: int | None = None,
    batch: int = 1,
    delay: int = 0,
    on_start: Callable[[TableModel], object] = lambda model: None,
    progress: Progress = lambda done, rows: None,
) -> TableReplay:
    """Fit a clone of `model` on the first rows (by default a third, up to 2,000), and stream the rest past it."""
    model = clone(model).set_params(delay=delay, batch=batch)
    rows, schema = model.read(table)
    assert rows.values is not None
    values, labels = rows.values, rows.labels
    start = max(min(len(labels) // 3, 2000), delay + 1) if start is None else start
    schedule = Schedule(len(labels), start, batch, delay)
    known = labels[: schedule.start].copy()
    known[schedule.training.stop :] = np.nan
    model.fit_converted(rows.take(slice(schedule.start))._replace(labels=known), schema)
    on_start(model)

    stream, static = model.stream_, deepcopy(model.stream_)
    issued, leeway, unusual, sizes = [], [], [], []
    total, reached = len(labels) - schedule.start, schedule.start
    for step, positions in enumerate(play(stream, values, labels, schedule, rows.ids)):
        issued.append(stream.rows.issued[positions])
        leeway.append(stream.rows.leeway[positions])
        unusual.append(stream.is_novel(values[reached : reached + len(positions)], past=positions[0]))
        if step % (1 + total // batch // _SNAPSHOTS) == 0:
            sizes.append([(reached, each.estimator.shape_fit_[0], each.support_vectors) for each in stream.learners])
        reached += len(positions)
        progress(reached - schedule.start, total)

    targets = {}
    for at, column in enumerate(schema.targets):
        scored = (~np.isnan(labels[schedule.start :, at])).nonzero()[0]
        if len(scored) == 0:
            raise ValueError(f"No row after the first {schedule.start} has a value for {column.name!r} to score.")
        guesses = {"model": np.concatenate(issued)[:, at]} | _baselines(static, at, values, labels[:, at], schedule)
        targets[column.name] = TargetReplay(
            schedule.start + scored,
            labels[schedule.start + scored, at],
            {name: guess[scored] for name, guess in guesses.items()},
            None if column.categories else np.concatenate(leeway)[scored, at],
            column.categories,
            np.array(sizes)[:, at],
        )
    return TableReplay(model, schedule, targets, np.concatenate(unusual))


def _baselines(
    static: Stream, target: int, values: np.ndarray, labels: np.ndarray, schedule: Schedule
) -> dict[str, np.ndarray]:
    """The model as it started (lags still see the labels known by then), the last label, and ridge regression."""
    rows, last_known, is_labelled = np.arange(schedule.start, len(labels)), schedule.last_known(), ~np.isnan(labels)
    learner = static.learners[target]
    frozen = learner.guess(Series(values, labels, is_labelled), rows, rows - 1 - last_known, static.layout).value
    newest = np.maximum.accumulate(np.where(is_labelled, np.arange(len(labels)), 0))

    # Refitted up to 100 times on every label known, from running sums. Classes are fitted as indicators.
    X = np.column_stack((points_of(values, static.novelty().scale, static.layout), np.ones(len(values))))
    Y = labels[:, None] == np.arange(np.nanmax(labels) + 1) if learner.classes else labels[:, None]
    gram, moments, summed, linear = np.diag(np.append(np.ones(X.shape[1] - 1), 1e-9)), 0.0, 0, []
    for part in np.array_split(np.arange(len(rows)), min(100 if X.shape[1] < 500 else 3, len(rows))):
        new = summed + is_labelled[summed : last_known[part[0]] + 1].nonzero()[0]
        gram, moments, summed = gram + X[new].T @ X[new], moments + X[new].T @ Y[new], last_known[part[0]] + 1
        outputs = X[rows[part]] @ np.linalg.solve(gram, moments)
        linear.append(outputs.argmax(axis=1) if learner.classes else outputs[:, 0])
    return {"static": frozen, "persistence": labels[newest[last_known]], "linear": np.concatenate(linear)}
