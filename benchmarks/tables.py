"""TableModel with no settings but --ordered: standardised error, coverage and false alarms on real streams."""

from time import perf_counter

import pandas as pd

from benchmarks.clustered import SPLITS
from benchmarks.datasets import FOLDER
from livesvm import TableModel
from livesvm.table.files import read_table
from livesvm.table.replay import replay_table


def streams() -> pd.DataFrame:
    results = {}
    for delay in (0, 10):
        for name, (train, stream) in SPLITS.items():
            table, started = pd.read_csv(FOLDER / f"{name}.csv.gz")[: train + stream], perf_counter()
            model = TableModel(target := table.columns[-1], ordered="steel" not in name)
            summary = (result := replay_table(model, table, start=train, delay=delay)).summary()
            row = {
                who: each["mse"] / table[target][:train].var(ddof=0) for who, each in summary["scores"][target].items()
            }
            row |= {
                "covered": summary["coverage"][target],
                "flagged": summary["unusual_share"],
                "seconds": perf_counter() - started,
            }
            results[name, delay] = row | {"chosen": result.model.settings_[target].describe(False)}
    return pd.DataFrame(results).T.infer_objects().round(3)


def elec2() -> str:
    started = perf_counter()
    result = replay_table(TableModel("class", ordered=True), read_table(FOLDER / "elec2.csv.gz"))
    accuracies = ", ".join(f"{who} {each['accuracy']:.1%}" for who, each in result.targets["class"].scores.items())
    chosen = result.model.settings_["class"].describe(True)
    return f"elec2, row by row: {accuracies}; {chosen}; {perf_counter() - started:.0f} s"


if __name__ == "__main__":
    print(streams().to_string(), flush=True)
    print(elec2())
