"""Row ids: the user's integers and strings, or arrival numbers."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

Id = int | str


def checked_ids(ids: Any) -> list[Id]:
    """Plain ints and strings, from one id or many. No id may repeat."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    plain = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    if not set(map(type, plain)) <= {int, str}:
        plain = [_plain(each) for each in plain]
    if len(set(plain)) < len(plain):
        raise ValueError(f"The id {Counter(plain).most_common(1)[0][0]!r} is given more than once.")
    return plain


def _plain(given: Any) -> Id:
    if isinstance(given, str):
        return str(given)
    if isinstance(given, Integral) and not isinstance(given, bool):
        return int(given)
    raise ValueError(f"Ids must be integers or strings, but one is {given!r}.")


def id_array(ids: np.ndarray) -> np.ndarray:
    """An object array of ids, as int64 where they all fit."""
    if set(map(type, ids.tolist())) <= {int}:
        with suppress(OverflowError):
            return ids.astype(np.int64)
    return ids
