"""The names of the methods and retest rules. This module imports nothing, so that `--help` can list them at once."""

METHODS = (
    "exact",
    "window",
    "decay",
    "clustered",
    "budget",
    "reserve",
    "support-vectors",
    "kkt",
    "error-driven",
    "fuzzy-kkt",
    "density-kkt",
    "hypersphere",
)
RETEST_RULES = ("last", "mean", "min", "max")
SIZED_METHODS = ("window", "decay", "budget", "clustered")
