"""An SVM on a long history's older rows, which the other members cannot hold."""

import numpy as np
from scipy.special import softmax

from livesvm._slow import announce_slow_work
from livesvm._undo import Undo
from livesvm.features.layout import Series
from livesvm.forecast.committee.design import Frame
from livesvm.forecast.member import Member
from livesvm.forecast.step import Step

SHARPNESS = 2.0  # of the softmax that turns margins into a least-squares classifier's outputs
_LEFT_OUT = 384  # the newest rows, at least: its errors on those give it its weight
_JUMP = 256


def rows_archived(known: int) -> int:
    return (known - _LEFT_OUT) // _JUMP * _JUMP


def follow(archive: Member, series: Series, rows: np.ndarray, before: np.ndarray, step: Step, undo: Undo) -> bool:
    """Have it stand for the ascending `rows` in place of `before`. Returns whether its outputs may have changed."""
    start = min(step.start, first_difference(rows, before))
    if start > rows[-1] and len(rows) == len(before):
        return False
    announce_slow_work()
    state = archive.rows_changed, archive.estimator, getattr(archive, "encoding", None)
    archive.follow(series._replace(known=rows), step.layout, step.reviewed, start, undo)
    return state != (archive.rows_changed, archive.estimator, archive.encoding)


def first_difference(rows: np.ndarray, before: np.ndarray) -> int:
    """The first position that only one of two ascending arrays has, or one beyond both."""
    shared = min(len(rows), len(before))
    at = int(np.append(rows[:shared] != before[:shared], True).argmax())
    ahead = np.append(rows[at : at + 1], before[at : at + 1])
    return int(ahead.min() if len(ahead) else rows[-1] + 1)


def outputs(archive: Member, series: Series, rows: np.ndarray, frame: Frame, classes: np.ndarray) -> np.ndarray:
    """In the units of the committee's targets."""
    if len(rows) == 0:
        return np.empty((0, len(classes) or 1))
    guess = archive.guess(series, rows, 0, breaks_ties=False)
    if guess.scores is None:
        return ((guess.value - frame.label_shift) / frame.label_unit)[:, None]
    chances = softmax(SHARPNESS * guess.scores, axis=1)
    return 2 * chances @ (archive.classes[:, None] == classes) - 1
