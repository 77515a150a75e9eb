"""A model on a DataFrame with named columns."""

import os
import secrets
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from livesvm._rules import FLAG, NOT_NEGATIVE, POSITIVE, Rule, at_least, check_parameters, is_real, one_of, optional
from livesvm._undo import Undo
from livesvm.kernels.functions import KINDS
from livesvm.modelfile import Saveable
from livesvm.reading.cells import TableWarning
from livesvm.reading.names import with_tidy_names
from livesvm.store.ids import checked_ids
from livesvm.table.column import Column
from livesvm.table.inference import infer_schema
from livesvm.table.journal import Journal
from livesvm.table.methods import METHODS
from livesvm.table.outputs import predictions
from livesvm.table.schema import Converted, Schema
from livesvm.table.settings import Settings
from livesvm.table.start import start_stream
from livesvm.table.stream import Stream
from livesvm.table.updates import TableUpdate, apply_table

_RULES: dict[str, Rule] = {
    "task": optional(one_of("classification", "regression")),
    "method": one_of("auto", *METHODS),
    "size": optional(at_least(1)),
    "kernel": optional(one_of(*KINDS)),
    "C": optional(POSITIVE),
    "gamma": optional(POSITIVE),
    "epsilon": optional(NOT_NEGATIVE),
    "lags": optional((lambda value: at_least(0)[0](value) and value <= 100, "a whole number from 0 to 100")),
    "ordered": FLAG,
    "delay": at_least(0),
    "batch": at_least(1),
    "level": (lambda value: is_real(value) and 0 < value < 1, "between 0 and 1"),
    "search_seconds": NOT_NEGATIVE,
    "exportable": FLAG,
}


class TableModel(Saveable):
    """Predicts the `target` columns from the others, and keeps learning. docs/reference.md explains each parameter.

    Settings left as None are chosen by replaying the training rows. They take effect at `fit`.

    >>> from livesvm.simulate import strip_mill
    >>> coils = strip_mill(300)
    >>> model = TableModel(target="tensile_strength", id="coil").fit(coils[:250])
    >>> model.predict(coils[250:]).columns.tolist()
    ['tensile_strength_predicted', 'tensile_strength_low', 'tensile_strength_high', 'unusual_input']
    >>> model.partial_fit(coils[240:]).last_update_
    TableUpdate(added=50, labelled=0, corrected=0, unchanged=10, aged_out=0)
    """

    schema_: Schema
    stream_: Stream

    def __init__(
        self,
        target: str | Sequence[str],
        id: str | None = None,
        *,
        ignore: str | Sequence[str] = (),
        use: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        na: Any = None,
        day_first: bool | None = None,
        task: str | None = None,
        time: str | None = None,
        ordered: bool = False,
        delay: int = 0,
        batch: int = 1,
        method: str = "auto",
        size: int | None = None,
        kernel: str | None = None,
        C: float | None = None,
        gamma: float | None = None,
        epsilon: float | None = None,
        lags: int | None = None,
        level: float = 0.9,
        search_seconds: float = 30.0,
        exportable: bool = False,
    ) -> None:
        self.target = target
        self.id = id
        self.ignore = ignore
        self.use = use
        self.categorical = categorical
        self.na = na
        self.day_first = day_first
        self.task = task
        self.time = time
        self.ordered = ordered
        self.delay = delay
        self.batch = batch
        self.method = method
        self.size = size
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.lags = lags
        self.level = level
        self.search_seconds = search_seconds
        self.exportable = exportable

    def fit(self, table: pd.DataFrame) -> Self:
        """Start again from this table."""
        return self.fit_converted(*self.read(table))

    def partial_fit(self, table: pd.DataFrame) -> Self:
        """Learn new rows, and with ids, complete or correct old ones. A table of ids and labels alone will do."""
        if not self.__sklearn_is_fitted__():
            return self.fit(table)
        stream, rows = self.stream_, self.stream_.rows
        new, schema = self.schema_.convert(with_tidy_names(table), learning=True, past=rows.labels[: rows.size])
        with Undo() as undo:
            undo.attributes(self)
            undo.attributes(stream)
            self.schema_, stream.columns = schema, schema.features
            self._check_time(new)
            self.last_update_, keys = apply_table(stream, new.in_time_order(), undo)
            self._warn_of_doubts(keys)
        return self

    def predict(self, table: pd.DataFrame, *, similar: int = 0) -> pd.DataFrame:
        """A row for each of the table's, with its index. With lags, they continue the series. Nothing is stored.

        Each target gives COL_predicted, with COL_low and COL_high or a COL_probability_CLASS for each class.
        `similar` adds the ids of that many of the most similar past rows.
        """
        self._require_fit()
        rows, _ = self.schema_.convert(with_tidy_names(table), learning=False)
        assert rows.values is not None
        columns = predictions(self.stream_, self.schema_, rows.values, similar)
        return pd.DataFrame(columns, index=table.index, copy=False)

    def predict_records(self, records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """`predict` for a few rows as dicts, as a service has them. It is several times quicker than a DataFrame."""
        self._require_fit()
        if (values := self.schema_.plain_values(records)) is None:
            return self.predict(pd.DataFrame(records, dtype=object)).to_dict("records")
        columns = predictions(self.stream_, self.schema_, values, 0)
        rows = zip(*(each.tolist() for each in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def warm_up(self) -> None:
        """Load the compiled code that predicting needs, so that the first caller does not wait for it."""
        if all(each.can_predict for each in self.stream_.learners):
            predictions(self.stream_, self.schema_, self.stream_.rows.values[:1], 0)

    def forget(self, ids: Any) -> Self:
        """Remove rows, as if never seen. With no id column, a row's id is its number in order of arrival, from 0."""
        self._require_fit()
        stream, rows = self.stream_, self.stream_.rows
        positions = rows.require(list(dict.fromkeys(str(each).strip() for each in checked_ids(ids))))
        values, labels = rows.values[positions], rows.labels[positions]
        with Undo() as undo:
            undo.attributes(self)
            stream.forget(positions, undo)
            # An estimator can hold a class in merged rows alone.
            classes = [each.estimator.classes_ if each.classes and each.can_predict else () for each in stream.learners]
            left = map(np.append, rows.labels[: rows.size].T, classes)
            targets = tuple(map(Column.without_orphans, self.schema_.targets, labels.T, left))
            features = tuple(map(Column.without_orphans, self.schema_.features, values.T, rows.values[: rows.size].T))
            self.schema_, stream.columns = replace(self.schema_, features=features, targets=targets), features
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, unless a server is using that file. A failure leaves the old file whole."""
        Journal(path).require_no_server()
        self.write_checkpoint(path)

    def write_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Save, and empty the journal. A crash in between leaves entries that the new file no longer answers to."""
        self._require_fit()
        with Undo() as undo:
            undo.attributes(self)
            self.checkpoint_: str | None = secrets.token_hex(8)
            super().save(path)
        Journal(path).clear()

    def read(self, table: pd.DataFrame) -> tuple[Converted, Schema]:
        """A training table as numbers, in time order, and what its columns were taken to be."""
        check_parameters(self, _RULES)
        if len(table := with_tidy_names(table)) == 0:
            raise ValueError("The table has no rows.")
        targets, ignore, use, categorical = map(_names, (self.target, self.ignore, self.use, self.categorical))
        if not targets:
            raise ValueError("Name at least one target column.")
        na = None if self.na is None else [each for each in _names(self.na) if each]
        schema = infer_schema(
            table,
            targets,
            id=self.id,
            time=self.time,
            ignore=ignore,
            use=use,
            categorical=categorical,
            task=self.task,
            na=na,
            day_first=self.day_first,
        )
        rows, schema = schema.convert(table, learning=True)
        return rows.in_time_order(), schema

    def fit_converted(self, rows: Converted, schema: Schema) -> Self:
        """`fit`, on what `read` gave, or the first part of it."""
        stream = start_stream(rows, schema, self.get_params())
        self.stream_, self.schema_, self.last_update_ = stream, schema, TableUpdate(added=len(rows.labels))
        self.checkpoint_ = None  # ties a saved model to the journal entries that follow it
        self._latest_time = None if rows.times is None else float(rows.times[-1])
        self._warn_of_doubts(np.arange(len(rows.labels)))
        return self

    @property
    def ids_(self) -> np.ndarray:
        """The rows held, waiting ones included, oldest first."""
        return self.stream_.rows.names.copy()

    @property
    def features_(self) -> list[str]:
        return [each.name for each in self.schema_.features]

    @property
    def settings_(self) -> dict[str, Settings]:
        pairs = zip(self.schema_.targets, self.stream_.learners, strict=True)
        return {column.name: learner.settings for column, learner in pairs}

    @property
    def classes_(self) -> dict[str, list[Any]]:
        """For each classification target, in the order of its probability columns."""
        pairs = zip(self.schema_.targets, self.stream_.learners, strict=True)
        return {
            column.name: sorted(column.categories[at] for at in each.estimator.classes_)
            for column, each in pairs
            if each.classes
        }

    def info(self) -> dict[str, Any]:
        """What the model is and holds, in plain types."""
        self._require_fit()
        rows, ids, targets = self.stream_.rows, self.ids_, {}
        for at, (column, learner) in enumerate(zip(self.schema_.targets, self.stream_.learners, strict=True)):
            _, labels, trusted = rows.series(at)
            targets[column.name] = {
                "task": "classification" if learner.classes else "regression",
                "settings": learner.settings._asdict(),
                "rows_learned": learner.estimator.shape_fit_[0],
                "rows_waiting": int(np.isnan(labels).sum()),
                "support_vectors": learner.support_vectors,
                "suspect_labels": ids[~np.isnan(labels) & ~trusted].tolist(),
                **self.stream_.calibrations[at].summary(),
            } | ({"classes": self.classes_[column.name]} if learner.classes else {})
        counts = {"rows_seen": rows.seen, "rows_held": rows.size}
        return {
            "id": self.schema_.id,
            "features": self.features_,
            "ignored": self.schema_.ignored,
            **counts,
            "targets": targets,
        }

    def __sklearn_is_fitted__(self) -> bool:
        return "stream_" in vars(self)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TableModel is not fitted yet. Call fit first.")

    def _check_time(self, table: Converted) -> None:
        if table.times is None or self._latest_time is None:
            return
        known = self.stream_.rows.position_of
        times = table.times if table.ids is None else table.times[[each not in known for each in table.ids]]
        if (times < self._latest_time).any() and any(each.settings.lags for each in self.stream_.learners):
            raise ValueError(f"A new row's {self.time!r} is before the last one learned. Lags need rows in order.")
        self._latest_time = float(times.max(initial=self._latest_time))

    def _warn_of_doubts(self, keys: np.ndarray) -> None:
        rows = self.stream_.rows
        for at, column in enumerate(self.schema_.targets):
            _, labels, trusted = rows.series(at)
            doubted = (~np.isnan(labels) & ~trusted).nonzero()[0]
            if len(doubted := doubted[np.isin(rows.keys[doubted], keys)]):
                listed = ", ".join(f"{rows.names[each]} ({labels[each]:g})" for each in doubted[:5])
                listed += f" and {len(doubted) - 5} more" * (len(doubted) > 5)
                warnings.warn(f"{column.name!r} looks grossly wrong, and is set aside, for {listed}.", TableWarning, 3)

    def _state(self) -> dict[str, Any]:
        self._require_fit()
        return {
            "schema": self.schema_.state(),
            "stream": self.stream_.state(),
            "update": self.last_update_,
            "time": self._latest_time,
            "checkpoint": self.checkpoint_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.schema_, self.last_update_ = Schema.from_state(state["schema"]), TableUpdate(*state["update"])
        self._latest_time, self.checkpoint_ = state["time"], state["checkpoint"]
        self.stream_ = Stream.from_state(self.schema_.features, state["stream"])


def _names(given: Any) -> list[str]:
    return [str(given)] if isinstance(given, str | int | float) else [str(each) for each in given]
