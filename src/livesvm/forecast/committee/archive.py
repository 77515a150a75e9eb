"""An SVM on a long history's older rows, which the members cannot hold."""

import numpy as np
from scipy.special import softmax

from livesvm._slow import announce_slow_work
from livesvm._undo import Undo
from livesvm.features.layout import Series
from livesvm.forecast.committee.design import CommitteeSettings
from livesvm.forecast.committee.window import archive_jump, settled_rows
from livesvm.forecast.member import Member
from livesvm.forecast.step import Step

SHARPNESS = 2.0  # of the softmax that turns margins into a least-squares classifier's outputs
_LEFT_OUT, _TABLE_LEFT_OUT = 384, 512  # the last rows, at least: its errors on those give it its weight
_NONE = np.empty(0, np.int64)


class Archive:
    """`svm` is None while the members hold every row. An earlier one may be given, to save a refit."""

    def __init__(self, settings: CommitteeSettings, target: int | None, svm: Member | None) -> None:
        self.svm = svm
        self.left_out = 0  # of the newest rows
        self._settings = settings
        self._target = target
        self._rows = _NONE  # that it was last given

    def follow(self, series: Series, ordered: np.ndarray, step: Step, undo: Undo) -> bool:
        """`ordered` are the known rows, in the committee's order. Returns whether its outputs may have changed."""
        undo.attributes(self)
        svm_settings, most = self._settings.archive, self._settings.most_rows
        if svm_settings is None or len(ordered) <= self._settings.size:
            had_one = self.svm is not None
            self.svm = None
            return had_one
        jump = archive_jump(len(ordered))
        has_time = self._settings.has_time
        stop = (len(ordered) - _LEFT_OUT) // jump * jump if has_time else settled_rows(len(ordered)) - _TABLE_LEFT_OUT
        self.left_out = len(ordered) - stop
        if not has_time:
            rows = np.sort(ordered[max(stop - most, 0) : stop])
        else:
            rows = ordered[:stop]
            if stop > most:  # a window measures its scales less often than its rows move
                svm_settings = svm_settings._replace(method="window", size=most)
        if self.svm is None or self.svm.settings != svm_settings or self.svm.is_frozen:
            self.svm = Member(svm_settings, self._target, 0)
            self._rows = _NONE
        start = min(step.start, _first_difference(rows, self._rows)) if len(self._rows) else 0
        if start > rows[-1] and len(rows) == len(self._rows):
            return False
        announce_slow_work()
        self._rows = rows.copy()
        self.svm.follow(series._replace(known=rows), step.layout, step.reviewed, start, undo)
        return True

    def outputs(self, series: Series, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """In the units of the committee's targets."""
        assert self.svm is not None
        frame = self._settings.frame
        if len(rows) == 0:
            return np.empty((0, len(classes) or 1))
        guess = self.svm.guess(series, rows, 0, breaks_ties=False)
        if guess.scores is None:
            return frame.targets(guess.value, classes)
        chances = softmax(SHARPNESS * guess.scores, axis=1)
        return 2 * chances @ (self.svm.classes[:, None] == classes) - 1


def _first_difference(rows: np.ndarray, before: np.ndarray) -> int:
    """The first position that only one of two ascending arrays has, or one beyond both."""
    shared = min(len(rows), len(before))
    at = int(np.append(rows[:shared] != before[:shared], True).argmax())
    ahead = np.append(rows[at : at + 1], before[at : at + 1])
    return int(ahead.min() if len(ahead) else rows[-1] + 1)
