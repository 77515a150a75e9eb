"""A 64-bit fingerprint for each row of a matrix, the same on every machine. It detects change, and is no secret."""

import numpy as np

from livesvm._jit import jit_brief

# The multiplier and shift of a well-mixing 64-bit hash step.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(29)


def row_digests(*blocks: np.ndarray) -> np.ndarray:
    """Over the blocks side by side. Each has an entry, or a row of entries, for every row."""
    digests = np.ones(len(blocks[0]), np.uint64)
    for block in blocks:
        # One bit pattern for every NaN, and one for both zeros.
        numbers = np.add(block if block.ndim == 2 else block[:, None], 0.0, dtype=np.float64, order="C")
        numbers[np.isnan(numbers)] = np.inf
        _mix(numbers.view(np.uint64), digests)
    return digests.view(np.int64)


@jit_brief
def _mix(bits: np.ndarray, digests: np.ndarray) -> None:
    for row in range(len(bits)):
        digest = digests[row]
        for column in range(bits.shape[1]):
            entry = bits[row, column]
            digest = (digest ^ entry ^ (entry >> _SHIFT)) * _ODD
            digest ^= digest >> _SHIFT
        digests[row] = digest
