"""All that follows from the records and the parameters."""

import numpy as np

from livesvm._undo import Undo
from livesvm.features.clean import CleanRows
from livesvm.features.layout import Series
from livesvm.features.review import Review
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.settings import Options
from livesvm.forecast.step import FIT, Landmarks, Log, Step
from livesvm.insight.novelty import RECENT_ROWS, Novelty
from livesvm.insight.ranges import Ranges
from livesvm.limits import MOST_CLASSES
from livesvm.notes import Note
from livesvm.records.edit import Edit
from livesvm.records.records import NO_KEYS, Records
from livesvm.table import findings
from livesvm.table.parameters import Parameters, declared_of, group_of, options_of
from livesvm.table.spec import Spec


class Derived:
    """`follow` brings it up to date after a change, and `judge_afresh` starts it after loading."""

    def __init__(self, records: Records, parameters: Parameters) -> None:
        schema = records.schema
        self._records = records
        self.declared = declared_of(parameters, schema)
        self._parameters = parameters
        self.options = self._options_now(parameters)
        self.group = group_of(parameters, schema)
        self.spec = Spec.of(parameters["spec"], schema, self.group is not None)
        self._changes = records.marks.changes
        self.clean = CleanRows(len(schema.columns))
        self.forecasters = [
            Forecaster(column.name, at, column.is_category)
            for at, column in enumerate(schema.targets, schema.input_count)
        ]
        self._usual: tuple[Review, Novelty, Ranges] | None = None

    @property
    def review(self) -> Review:
        return self.clean.review

    @property
    def novelty(self) -> Novelty:
        return self._usual_rows()[1]

    @property
    def ranges(self) -> Ranges:
        return self._usual_rows()[2]

    @property
    def newest_learned(self) -> np.ndarray:
        """Their values. A row that only waits says nothing of what the model knows."""
        return self.clean.values[self.forecasters[0].series.known[-RECENT_ROWS:]]

    def group_names(self) -> set[str]:
        assert self.group is not None
        return set(filter(None, self._records.spellings[self.group].names(np.unique(self.clean.values[:, self.group]))))

    def rows_with_results(self) -> np.ndarray:
        return (~np.isnan(self.clean.values[:, self._records.schema.input_count :])).any(axis=1).nonzero()[0]

    @property
    def landmarks(self) -> Landmarks:
        schema, marks = self._records.schema, self._records.marks
        clocks = [at for at in schema.dates if at in self.review.features] if schema.time is None else [schema.time]
        order = self._records.fields["order"][: len(self.clean.values)]
        return Landmarks(tuple(clocks), self.group, marks.change_positions(order), marks.rows_retuned(order))

    @property
    def whole_step(self) -> Step:
        """As if all the rows were new."""
        return Step(0, 0, self.review.layout, self.review.rows, self.options, self.landmarks)

    def follow(
        self, edit: Edit, number: int, parameters: Parameters | None, must_erase: bool, undo: Undo
    ) -> list[Note]:
        """`parameters` are given if they, the schema or the marks have changed."""
        undo.attributes(self)
        records = self._records
        start, void_since = edit.start, edit.void_since
        has_new_options = has_retired = False
        has_parameters = parameters is not None or number == FIT
        if parameters is None and isinstance(self._parameters["delay"], str):  # the rows' spacing may have changed
            parameters = None if self._options_now(self._parameters) == self.options else self._parameters
        if parameters is not None:
            declared, options = declared_of(parameters, records.schema), self._options_now(parameters)
            has_new_options = options._replace(level=self.options.level) != self.options
            has_new_options |= self._follow_group_and_changes(parameters)
            has_retired = not declared.ignore <= self.declared.ignore
            void_since = void_since if declared == self.declared else FIT
            self.declared = declared
            self.options = options
            self.spec = Spec.of(parameters["spec"], records.schema, self.group is not None)
            self._parameters = parameters
            start = 0

        before = None if number == FIT else self.review
        rows_before = len(self.clean.values)
        if self.clean.values.shape[1] != len(records.schema.columns):
            self._follow_columns(undo)
            before = None
            has_new_options = True
        start = self.clean.follow(records, self.declared, start, undo)
        touched = records.positions(edit.keys)
        notes = findings.about_inputs(records, self.clean, before, touched, rows_before)
        if has_parameters and self.spec.limits and self.group is not None:
            notes += self.spec.check_groups(self.group_names())
        if number == FIT:
            self._require_something_to_learn()
        elif has_retired:
            self.review.require_features()
        step = Step(number, start, self.review.layout, self.review.rows, self.options, self.landmarks)
        step = step._replace(void_since=void_since, has_new_options=has_new_options, must_erase=must_erase)
        added = edit.added if number > FIT else NO_KEYS
        for target in range(len(self.forecasters)):
            notes += self._follow_target(target, step, edit, touched, added[added < len(self.clean.values)], undo)
        return notes

    def judge_afresh(self) -> Step:
        """Everything that needs no estimator, for records that were loaded."""
        self.clean.follow(self._records, self.declared, 0, Undo())
        step = self.whole_step
        for target, forecaster in enumerate(self.forecasters):
            forecaster.judge(self._series(target), self.log(target), step, Undo())
        return step

    def inherited_categories(self) -> dict[int, np.ndarray]:
        """By column, those that live on in rows that format 1 merged."""
        found: dict[int, np.ndarray] = {}
        for forecaster in (each for each in self.forecasters if each.has_merged_history):
            member = forecaster.svm
            assert member is not None
            is_held = member.estimator.held_rows()[0].any(axis=0)[len(member.encoding.scale.shift) :]
            pairs = member.encoding.indicators.pairs[is_held[: len(member.encoding.indicators)]]
            for at in np.unique(pairs[:, 0]).tolist():
                found[at] = np.append(found.get(at, NO_KEYS), pairs[pairs[:, 0] == at, 1])
            found[forecaster.column] = member.classes if forecaster.has_classes else NO_KEYS
        return found

    def log(self, target: int) -> Log:
        fields = self._records.fields[: len(self.clean.values)]
        result_in, predicted, margins = (fields[name][:, target] for name in ("result_in", "predicted", "margin"))
        return Log(fields["added_in"], result_in, predicted, margins, fields["is_confirmed"], self._records.positions)

    def _usual_rows(self) -> tuple[Review, Novelty, Ranges]:
        """Of the reviewed rows that have results. It is worked out when it is first asked for."""
        review = self.review
        if self._usual is None or self._usual[0] is not review:
            rows = self.rows_with_results()
            rows = rows[rows < review.rows]
            values = self.clean.values[rows if len(rows) else slice(review.rows)]
            self._usual = review, Novelty.of(values, review.layout), Ranges.of(values, review.layout)
        return self._usual

    def _options_now(self, parameters: Parameters) -> Options:
        return options_of(parameters, self._records.fields["order"][: self._records.matched])

    def _follow_group_and_changes(self, parameters: Parameters) -> bool:
        """Returns whether the group or the declared changes are others than before."""
        before = self.group, self._changes
        self.group = group_of(parameters, self._records.schema)
        self._changes = self._records.marks.changes
        return (self.group, self._changes) != before

    def _follow_columns(self, undo: Undo) -> None:
        """An input has been added or taken back, which moves the targets."""
        schema = self._records.schema
        self.clean = CleanRows(len(schema.columns))
        for at, forecaster in enumerate(self.forecasters, schema.input_count):
            undo.attributes(forecaster)
            forecaster.column = at

    def _series(self, target: int) -> Series:
        values = self.clean.values
        return Series(
            self._records.fields["key"][: len(values)], values, values[:, self.forecasters[target].column], NO_KEYS
        )

    def _follow_target(
        self, target: int, step: Step, edit: Edit, touched: np.ndarray, added: np.ndarray, undo: Undo
    ) -> list[Note]:
        records, forecaster = self._records, self.forecasters[target]
        log = self.log(target)
        before = None if step.number == FIT else findings.Choice.of(forecaster)
        if forecaster.has_merged_history and not step.has_new_options:
            _refuse_merged(forecaster, edit.revised)
        start, was_aside = forecaster.judge(self._series(target), log, step, undo)
        if forecaster.has_classes:
            notes = self._check_classes(forecaster, touched, step)
        else:
            notes = findings.about_results(records, forecaster, start, was_aside, edit.keys)
        if step.number == FIT and self.options.ordered and records.schema.time is None:
            notes += findings.about_order(forecaster)
        added = added[np.isnan(log.predicted[added])]
        if len(added) and forecaster.can_predict:
            records.log(added, target, *forecaster.issue(added, self.options.delay))
        forecaster.learn(log, step._replace(start=start), undo)
        return notes + findings.about_settings(forecaster, before, step.has_new_options)

    def _check_classes(self, forecaster: Forecaster, touched: np.ndarray, step: Step) -> list[Note]:
        labels = forecaster.series.labels
        touched = touched[touched < len(labels)]
        touched = touched[~np.isnan(labels[touched])]
        if step.number > FIT and set(labels[touched].tolist()) <= set(forecaster.member.classes.tolist()):
            return []
        if len(np.unique(labels[forecaster.series.known])) > MOST_CLASSES:
            raise ValueError(
                f"The target {forecaster.name!r} has over {MOST_CLASSES} classes. If it is a measurement, "
                "fit with --task regression; `livesvm rows` gives back a model's rows."
            )
        is_new = ~np.isin(labels[touched], np.delete(labels, touched))
        return findings.about_classes(self._records, forecaster, touched[is_new]) if step.number > FIT else []

    def _require_something_to_learn(self) -> None:
        self.review.require_features()
        for forecaster in self.forecasters:
            if np.isnan(self.clean.values[:, forecaster.column]).all():
                raise ValueError(f"The target {forecaster.name!r} has no values to learn from.")


def _refuse_merged(forecaster: Forecaster, keys: np.ndarray) -> None:
    if len(keys) and forecaster.svm is not None and forecaster.svm.estimator.has_merged(keys).any():
        raise ValueError(
            "livesvm 0.1 merged such a row with others whose records it did not keep, so it cannot be corrected or "
            "forgotten. A new fit, or another size or method, starts again from the rows that are held."
        )
