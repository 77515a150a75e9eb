"""What a plant asks of a model: chances in spec, alarms, explanations, suggestions and soft sensors.

uv run --group bench python -m benchmarks.answers [PART ...]
"""

import argparse
import warnings
from collections import Counter
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy import DELAYS, LATER, STREAMS, table_of
from benchmarks.datasets import FOLDER
from benchmarks.forecasts import simulated_plant, stretch
from benchmarks.known_plant import GRADES, formula, known_plant
from benchmarks.soft_sensors import soft_sensor
from livesvm import TableModel, TableWarning
from livesvm.table.replay import replay_table

WELL_FILLED = 200  # rows in a fifth of the range of chances
SAMPLED = (("debutanizer", 0, 2394), ("sru_y1", 0, 6000))
SAMPLED_APART = (("sru_y1", 6000, 10_080), ("boiler_steam", 0, 10_000), ("gas_turbine_nox", 0, 6000))
STEADY = (*STREAMS, "california_housing", "concrete", "steel_fatigue", "magic", "phoneme")
CHECKED_EVERY = 5  # results


def chances_of(name: str, first: int, delay: int) -> pd.DataFrame:
    warnings.simplefilter("ignore", TableWarning)
    table, train = stretch(name, first)
    target = table.columns[-1]
    limit = table[target][:train].quantile(0.25)
    model = TableModel(target, ordered=True, task="regression", spec={target: (limit, None)})
    result = replay_table(model, table, start=train, delay=delay).targets[target]
    return pd.DataFrame(
        {"delay": str(delay), "chance": 100 * result.chances, "passed": 100.0 * (result.actual >= limit)}
    )


def spec() -> None:
    """The limit is at the training rows' lower quartile."""
    for title, firsts in (("The streams", dict.fromkeys(STREAMS, 0)), ("Later stretches", LATER)):
        jobs = (delayed(chances_of)(*each, delay) for each in firsts.items() for delay in DELAYS)
        rows = pd.concat(Parallel(n_jobs=-1)(jobs))
        rows = pd.concat((rows, rows.assign(delay="both")))
        fifths = rows.groupby(["delay", np.minimum(rows["chance"] // 20, 4).rename("fifth")])
        table = fifths[["chance", "passed"]].mean().assign(rows=fifths.size())
        gaps = (table["chance"] - table["passed"])[table["rows"] >= WELL_FILLED].abs()
        print(
            f"\n{title}\n{table.round(1)}\nLargest gap, in points: {gaps.groupby('delay').max().round(1).to_dict()}",
            flush=True,
        )


def false_alarms(name: str, is_ordered: bool, seed: int) -> dict[str, Any]:
    """Each alarm that comes up counts, however briefly it stands."""
    warnings.simplefilter("ignore", TableWarning)
    table = pd.read_csv(FOLDER / f"{name}.csv.gz")
    table = table.dropna(subset=table.columns[-1]).sample(frac=1, random_state=seed)[:2000].reset_index(drop=True)
    train = min(300, len(table) // 3)
    model = TableModel(table.columns[-1], ordered=is_ordered).fit(table[:train])
    raised: Counter[str] = Counter()
    standing: set[tuple[str, str]] = set()
    for at in range(train, len(table), CHECKED_EVERY):
        model.update(table[at : at + CHECKED_EVERY])
        before, standing = standing, {(each["kind"], each["column"]) for each in model.status()["alarms"]}
        raised.update(kind for kind, _ in standing - before)
    return {
        "data": name,
        "ordered": is_ordered,
        "results": len(table) - train,
        "alarms": raised.total(),
        "kinds": dict(raised),
    }


def alarms() -> None:
    table = table_of(false_alarms, ((name, ordered, int(ordered)) for name in STEADY for ordered in (False, True)))
    print(f"{table['alarms'].sum()} false alarms in {table['results'].sum():,} results")


def recovered(rows: int, ordered: bool, method: str) -> dict[str, Any]:
    model = TableModel("y", ordered=ordered, method=method).fit(known_plant(rows, 0))
    probes = known_plant(1000, 1)
    shares = (
        model.predict(probes, explain=True).filter(like="_from_").rename(columns=lambda name: name[len("y_from_") :])
    )
    truth = formula(probes) - formula(probes).mean()
    r2 = 1 - ((shares[truth.columns] - truth) ** 2).mean() / truth.var()
    started = perf_counter()
    found = model.suggest(probes[:100], "y=53", ["a", "d"])
    seconds = perf_counter() - started
    found = found[found["reaches_aim"]]
    true = 50 + formula(probes.loc[found.index].assign(a=found["a_suggested"], d=found["d_suggested"])).sum(axis=1)
    return {"rows": rows, "ordered": ordered, "method": method, "worst R²": r2.min()} | {
        "junk %": 100 * shares["junk"].abs().mean() / shares.abs().mean().sum(),
        "reached of 100": len(found),
        "true value in interval %": 100 * true.between(found["y_expected_low"], found["y_expected_high"]).mean(),
        "ms a suggestion": 10 * seconds,
    }


def beside_shap(table: pd.DataFrame, ordered: bool) -> dict[str, Any]:
    """SHAP gets its default explainer, 100 background rows, and 20 rows: its time is in proportion to them."""
    import shap

    model = TableModel("y", ordered=ordered, lags=0).fit(table[:-1000])
    rows = table.drop(columns="y")[-1000:]
    model.predict(rows[:2], explain=True)
    started = perf_counter()
    ours = model.predict(rows, explain=True)[[f"y_from_{name}" for name in rows]].to_numpy()
    our_seconds = perf_counter() - started
    explainer = shap.Explainer(
        lambda X: model.predict(pd.DataFrame(X, columns=rows.columns))["y_predicted"].to_numpy(),
        table.drop(columns="y")[:100].to_numpy(),
    )
    explainer(rows[:1].to_numpy(), silent=True)
    started = perf_counter()
    theirs = explainer(rows[:20].to_numpy(), silent=True).values
    their_seconds = (perf_counter() - started) * 1000 / 20
    likeness = np.corrcoef(ours[:20].ravel(), theirs.ravel())[0, 1]
    figures = {"ours s": our_seconds, "SHAP s": their_seconds, "times as fast": their_seconds / our_seconds}
    return {"inputs": rows.shape[1], "SHAP's explainer": type(explainer).__name__} | figures | {"correlation": likeness}


def why() -> None:
    cases = (
        (500, False, "auto"),
        (2000, False, "auto"),
        (2000, True, "auto"),
        (6000, False, "auto"),
        (2000, False, "exact"),
    )
    print(pd.DataFrame([recovered(*case) for case in cases]).to_string(index=False, float_format="{:.3g}".format))


def speed() -> None:
    narrow = known_plant(2500, 0).assign(grade=lambda each: each["grade"].map(GRADES) + 0.5)
    rows = [beside_shap(narrow, False), beside_shap(simulated_plant(2500), True)]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))


def soft() -> None:
    """A phase is the first row that is sampled."""
    for cases in (SAMPLED, SAMPLED_APART):
        table = table_of(soft_sensor, ((*case, phase) for case in cases for phase in (0, 5, 10, 15, 19)))
        print(table.groupby(["data", "first row"])["model"].agg(["mean", "max"]).round(3))


PARTS = {part.__name__: part for part in (spec, alarms, why, speed, soft)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
