"""What the tests of a table model share: a simulated mill, and the comparison with a twin."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from livesvm import TableModel
from livesvm.simulate import strip_mill

TARGET = "tensile_strength"
PREDICTED = f"{TARGET}_predicted"
COILS = strip_mill(1500)
DATED = COILS.assign(time=pd.date_range("2027-01-13", periods=len(COILS), freq="50min"))
PROBES = DATED[1400:].drop(columns=TARGET)


def quick(target=TARGET, id="coil", **parameters):
    return TableModel(target, id, **{"search_seconds": 0} | parameters)


def results(rows):
    return rows[["coil", TARGET]]


def kinds(notes):
    return [note.kind for note in notes]


def facts(model, target=TARGET):
    return model.info()["targets"][target]


def error(model, rows):
    return np.sqrt(((model.predict(rows)[PREDICTED] - rows[TARGET]) ** 2).mean())


def assert_twins(model, twin, probes=PROBES):
    """Predictions within 0.01 of the target's deviation, and interval widths within 10%."""
    ours, theirs = model.predict(probes), twin.predict(probes)
    assert_allclose(ours[PREDICTED], theirs[PREDICTED], atol=0.01 * COILS[TARGET].std(), rtol=0)
    widths = [each[f"{TARGET}_high"] - each[f"{TARGET}_low"] for each in (ours, theirs)]
    assert_allclose(*widths, rtol=0.1)
