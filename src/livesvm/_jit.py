"""The one place that decides how functions are compiled and cached."""

import hashlib
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event


def _compiled_sources_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"_jit" in text or b"numba" in text)).hexdigest()


_DIGEST = _compiled_sources_digest()[:8]


def _compile(function: Callable[..., Any], nogil: bool = True, **options: Any) -> Callable[..., Any]:
    # Numba names cache files after the function and misses edits to a callee in another file.
    function.__qualname__ += f"_{_DIGEST}"
    decorate = partial(numba.njit, nogil=nogil, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return decorate(cache=True)(function)
    except RuntimeError:  # nowhere to write a cache
        return decorate()(function)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile lazily, release the GIL, and cache on disk where that is possible."""
    return _compile(function, fastmath=False)


def jit_brief(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a call that is over before a waiting thread could wake: it keeps the GIL."""
    return _compile(function, nogil=False, fastmath=False)


def jit_sums(function: Callable[..., Any], nogil: bool = True) -> Callable[..., Any]:
    """For a loop that allocates nothing: its sums may be reordered. NaN and infinity keep their meaning."""
    return _compile(function, nogil, fastmath={"reassoc", "contract", "nsz"}, forceinline=True, _nrt=False)


jit_brief_sums = partial(jit_sums, nogil=False)


def jit_inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a piece of a hot loop: callable from compiled code only, and it cannot allocate."""
    return numba.njit(
        error_model="numpy",
        fastmath=False,
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )(function)


class _FirstCompileNotice(event.Listener):
    """Explains the pause that the first fit on a machine makes."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__qualname__.endswith(_DIGEST):
            self.said = True
            logging.getLogger("livesvm").warning("livesvm: compiling for this machine, once; this takes a moment")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompileNotice())
