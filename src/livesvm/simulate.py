"""Simulated plants. The formulas are invented to be plausible; they describe no real one."""

import numpy as np
import pandas as pd


def strip_mill(coils: int = 2000, seed: int = 0) -> pd.DataFrame:
    """One row a coil, in rolling order. The cooling section fouls over time, and is overhauled two thirds through."""
    random = np.random.default_rng(seed)
    grade = random.choice(3, coils, p=[0.5, 0.3, 0.2])
    carbon = np.array([0.16, 0.18, 0.08])[grade] + random.normal(0, 0.012, coils)
    manganese = np.array([0.5, 1.3, 0.35])[grade] + random.normal(0, 0.05, coils)
    thickness = random.uniform(2, 12, coils)
    finishing = random.normal(870, 15, coils)
    coiling = random.normal(620, 25, coils)
    progress = np.arange(coils) / coils
    fouling = np.where(progress < 2 / 3, progress, progress - 2 / 3 - 0.25)
    cooling = (finishing - coiling) / 250 * (1 - 0.5 * fouling)
    strength = 230 + 600 * carbon + 80 * manganese + 90 * cooling * (6 / thickness) ** 0.2
    strength += 12 * np.tanh((860 - finishing) / 12) + random.normal(0, 3, coils)
    return pd.DataFrame(
        {
            "coil": [f"C{number:05d}" for number in range(1, coils + 1)],
            "grade": np.array(["Q235B", "Q355B", "SPHC"])[grade],
            "carbon": carbon.round(3),
            "manganese": manganese.round(2),
            "thickness": thickness.round(2),
            "finishing_temperature": finishing.round(),
            "coiling_temperature": coiling.round(),
            "tensile_strength": strength.round(),
        }
    )


def strip_mill_export(coils: int = 2000, seed: int = 0) -> pd.DataFrame:
    """`strip_mill`, with when each coil was rolled, and the strength by a plant's formula that knows of no fouling."""
    table = strip_mill(coils, seed)
    table.insert(1, "rolled_at", pd.date_range("2026-03-02 06:00", periods=coils, freq="30min"))
    cooling = table["finishing_temperature"] - table["coiling_temperature"]
    formula = 250 + 600 * table["carbon"] + 80 * table["manganese"] + 0.3 * cooling - 2.5 * table["thickness"]
    table.insert(len(table.columns) - 1, "formula", formula.round())
    return table


def distillation_column(minutes: int = 10_000, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A process row every minute, and apart from those a lab sample about every hour.

    The impurity follows the reflux of 20 to 29 minutes before, and the feed of 45 to 64. The pressure plays no part.
    """
    random = np.random.default_rng(seed)
    noise = pd.DataFrame(random.normal(size=(minutes, 3))).ewm(span=12, adjust=False).mean()
    reflux, feed, pressure = (each for _, each in (noise / noise.std()).items())
    times = pd.date_range("2026-03-02", periods=minutes, freq="min")
    process = {"time": times, "reflux": 40 + 2 * reflux, "feed": 120 + 6 * feed, "pressure": 8.5 + 0.1 * pressure}
    impurity = 2 - 0.4 * reflux.rolling(10).mean().shift(20) + 0.3 * feed.rolling(20).mean().shift(45)
    taken = np.arange(90, minutes - 10, 60)
    taken += random.integers(-5, 6, len(taken))
    results = impurity.to_numpy()[taken] + random.normal(0, 0.05, len(taken))
    samples = {
        "sampled_at": times[taken] + pd.to_timedelta(random.integers(0, 60, len(taken)), "s"),
        "impurity": results.round(2),
    }
    return pd.DataFrame(process).round(dict.fromkeys(("reflux", "feed", "pressure"), 3)), pd.DataFrame(samples)
