"""The derived state that is too slow to work out at each load: settings, backtests and estimators, as plain trees."""

from typing import Any

import numpy as np

from livesvm._growing import Growing
from livesvm.features.encoding import Encoding, Numbering
from livesvm.features.layout import Layout
from livesvm.features.scale import Scale
from livesvm.forecast.backtest import Backtest
from livesvm.forecast.committee.design import CommitteeSettings
from livesvm.forecast.forecaster import Forecaster, Tuning
from livesvm.forecast.member import DIGEST, KEY, Member
from livesvm.forecast.settings import Options
from livesvm.modelfile import from_tree, to_tree
from livesvm.records.records import Records
from livesvm.records.spellings import Spellings
from livesvm.table.saved_settings import settings_of, settings_tree, svm_settings_of


def tuning_tree(forecaster: Forecaster, records: Records) -> dict[str, Any]:
    tuning, backtest = forecaster.tuning, forecaster.backtest
    assert tuning is not None
    predicted, leads = backtest.outputs.T
    return {
        "settings": settings_tree(tuning.settings),
        "rows": tuning.rows,
        "layout": tuning.layout,
        "digest": tuning.digest,
        "is_sorted": tuning.is_sorted,
        "backtest": {
            "keys": backtest.keys,
            "predicted": records.spellings[forecaster.column].names(predicted) if forecaster.has_classes else predicted,
            "leads": leads,
            "tainted": list(backtest.tainted),
            "bulk": backtest.bulk,
        },
        "inherited_width": forecaster.inherited_width,
        "has_merged_history": forecaster.has_merged_history,
    }


def restore_tuning(forecaster: Forecaster, tree: dict[str, Any], records: Records) -> None:
    settings = settings_of(tree["settings"])
    forecaster.tuning = Tuning(settings, tree["rows"], tree["layout"], tree["digest"], tree["is_sorted"])
    backtest = tree["backtest"]
    predicted = backtest["predicted"]
    if forecaster.has_classes:
        predicted = records.spellings[forecaster.column].known_categories(predicted)
    first, last = backtest["tainted"]
    forecaster.backtest = Backtest(
        backtest["keys"], np.column_stack((predicted, backtest["leads"])), (first, last), backtest["bulk"]
    )
    forecaster.inherited_width = tree["inherited_width"]
    forecaster.has_merged_history = tree["has_merged_history"]


def member_trees(forecaster: Forecaster, records: Records) -> list[dict[str, Any]]:
    """An encoding follows from the records, so it is not saved. The digests tell if the estimator's rows match it."""
    member = forecaster.svm
    if member is None:
        return []
    return [
        {
            "settings": settings_tree(member.settings),
            "estimator": None if member.estimator is None else to_tree(member.estimator),
            "keys": member.given.items[:, KEY],
            "digests": member.given.items[:, DIGEST],
            "frozen": _encoding_tree(member.encoding, forecaster, records) if member.is_frozen else None,
        }
    ]


def restore_members(
    forecaster: Forecaster, trees: list[dict[str, Any]], format: int, records: Records, options: Options
) -> None:
    """A committee takes the SVM as its archive when it resumes."""
    if not trees:
        return
    (tree,) = trees
    assert forecaster.tuning is not None
    delay = 0 if isinstance(forecaster.tuning.settings, CommitteeSettings) else options.delay
    member = Member(svm_settings_of(tree["settings"]), forecaster.column if forecaster.has_classes else None, delay)
    member.estimator = None if tree["estimator"] is None else from_tree(tree["estimator"], format)
    # Positions are not needed: a loaded member is compared with the whole series.
    member.given = Growing(np.column_stack((np.zeros_like(tree["keys"]), tree["keys"], tree["digests"])))
    if tree["frozen"] is not None:
        member.freeze(frozen_encoding(tree["frozen"], member.settings.lags, forecaster, records))
    forecaster.member = member


def frozen_encoding(tree: dict[str, Any], lags: int, forecaster: Forecaster, records: Records) -> Encoding:
    columns = np.array(tree["indicator_columns"], np.int64)
    categories = np.empty(len(columns), np.int64)
    for at in np.unique(columns).tolist():
        places = (columns == at).nonzero()[0]
        categories[places] = _categories([tree["indicators"][place] for place in places], records.spellings[at])
    spare = [None] * (tree["quoted_classes"] - len(tree["classes"]))
    classes = _categories([*tree["classes"], *spare], records.spellings[forecaster.column])
    return Encoding(
        Layout.of(*tree["layout"]),
        lags,
        Scale(tree["shift"], tree["factor"]),
        tree["label_shift"],
        tree["label_unit"],
        classes[: tree["quoted_classes"]].astype(np.float64) if forecaster.has_classes else None,
        Numbering(np.column_stack((columns, categories))),
        Numbering(np.column_stack((np.zeros_like(classes), classes))[: len(tree["classes"])]),
    )


def _encoding_tree(encoding: Encoding, forecaster: Forecaster, records: Records) -> dict[str, Any]:
    pairs = encoding.indicators.pairs
    return {
        "layout": encoding.layout.plain(),
        "shift": encoding.scale.shift,
        "factor": encoding.scale.factor,
        "label_shift": encoding.label_shift,
        "label_unit": encoding.label_unit,
        "indicator_columns": pairs[:, 0].tolist(),
        "indicators": [records.spellings[int(pair[0])].names(pair[1:])[0] for pair in pairs],
        "classes": records.spellings[forecaster.column].names(encoding.classes.pairs[:, 1]),
        "quoted_classes": 0 if encoding.quoted_classes is None else len(encoding.quoted_classes),
    }


def _categories(names: list[str | None], spellings: Spellings) -> np.ndarray:
    """A forgotten name gets a number below −1, which no cell has."""
    categories = spellings.categories(spellings.numbers(names))
    return np.where(np.isnan(categories), -2 - np.arange(len(names)), categories).astype(np.int64)
