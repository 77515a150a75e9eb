"""scikit-learn transformers in front of an estimator that keeps learning. See docs/pipelines.md."""

from livesvm.pipeline.live import FrozenStepWarning, LivePipeline

__all__ = ["FrozenStepWarning", "LivePipeline"]
