"""Chooses how a problem's kernel entries are had: computed as needed, read from a cache, or on a GPU."""

import numpy as np

from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.cached_gram import CachedFeatureGram, CachedGram
from livesvm.kernels.feature_matrix import FeatureMatrix
from livesvm.kernels.gram import Gram
from livesvm.kernels.simd import LONG

_WORTH_CACHING = 200  # multiply-adds an entry
_MOST_RESCALING = 2.0  # of cached values; the rows' scale decided how their digits were kept


def fastest_gram(
    gram: Gram, capacity: int, cache_bytes: float, cache: ColumnCache | None
) -> tuple[Gram, ColumnCache | None]:
    """`gram` or a faster twin, and the cache to bring next time. The problem has room for `capacity` rows."""
    matrix = gram.matrix
    if isinstance(matrix, FeatureMatrix) and (on_gpu := _on_gpu(gram, matrix)):
        return on_gpu, None
    if matrix.is_in_memory and len(gram.slots) > Gram.working_set:
        gram.working_set = CachedGram.working_set
    if matrix.entry_cost < _WORTH_CACHING:
        return gram, None
    strip = LONG * gram.precision.lanes
    length = -(-capacity // strip) * strip
    dtype = gram.precision.like.dtype
    lines = min(capacity, int(cache_bytes / (length * dtype.itemsize)))
    scale = matrix.form.scale if isinstance(matrix, FeatureMatrix) else 1.0
    if lines < min(capacity, 2 * CachedGram.working_set) or scale == 0:
        return gram, None
    if cache is None or not _suits(cache, (lines, length), dtype, scale):
        cache = ColumnCache(lines, length, dtype, scale)
    if isinstance(matrix, FeatureMatrix):
        return CachedFeatureGram(gram, cache, matrix), cache
    return CachedGram(gram, cache, matrix), cache


def _suits(cache: ColumnCache, shape: tuple[int, int], dtype: np.dtype, scale: float) -> bool:
    is_near = 1 / _MOST_RESCALING <= scale / cache.scale <= _MOST_RESCALING
    return is_near and cache.lines.shape == shape and cache.lines.dtype == dtype


def _on_gpu(gram: Gram, matrix: FeatureMatrix) -> Gram | None:
    if not (matrix.runs_on_gpu and gram.workers.gives_to_gpu(len(gram.slots) * Gram.working_set * matrix.entry_cost)):
        return None
    from livesvm.kernels.gpu_gram import GpuGram  # needs its extra

    on_gpu = GpuGram(gram, matrix)
    return on_gpu if on_gpu.keeps_its_digits else None
