"""livesvm's machines as river estimators. docs/river.md has the details."""

from livesvm._extras import needs_extra

with needs_extra("river"):
    from livesvm.river.adapters import RiverAnomalyDetector, RiverClassifier, RiverRegressor

__all__ = ["RiverAnomalyDetector", "RiverClassifier", "RiverRegressor"]
