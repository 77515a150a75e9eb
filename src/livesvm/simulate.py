"""A simulated hot strip mill. The formulas are invented to be plausible; they describe no real plant."""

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
