"""The rows that a model holds, with their ids, weights and ages."""

from livesvm.store.store import Batch, Store

__all__ = ["Batch", "Store"]
