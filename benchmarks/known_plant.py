"""A simulated plant whose formula is known, for judging explanations and suggestions."""

import numpy as np
import pandas as pd

EFFECTS = {
    "a": lambda x: 3 * x,
    "b": lambda x: 2 * np.sin(2 * x),
    "c": lambda x: x**2,
    "d": lambda x: 2 * np.tanh(2 * x),
}
GRADES = {"P": 0.0, "Q": 3.0, "R": -2.0}


def formula(rows: pd.DataFrame) -> pd.DataFrame:
    """Each input's true effect. The input `junk` has none."""
    return pd.DataFrame(
        {name: effect(rows[name]) for name, effect in EFFECTS.items()} | {"grade": rows["grade"].map(GRADES)}
    )


def known_plant(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(-2, 2, (rows, 5)), columns=[*EFFECTS, "junk"])
    table["grade"] = random.choice(list(GRADES), rows)
    return table.assign(y=50 + formula(table).sum(axis=1) + random.normal(0, 0.5, rows))
