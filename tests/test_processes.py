"""Threads, forks, signals and the compile cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import pytest
from numpy.testing import assert_array_equal

from livesvm import IncrementalSVC
from livesvm._threads import thread_count
from tests.samples import simulate

START = """
import os, signal, threading, time
import numpy as np
from livesvm import IncrementalSVC
X = np.random.default_rng(0).normal(size=(400_000, 20))
y = np.arange(len(X))
"""


def python(script, start=START, **environment):
    command = [sys.executable, "-c", start + dedent(script)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def test_two_fits_in_two_threads():
    X, y = simulate(IncrementalSVC(), 8000)
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(*pool.map(lambda _: IncrementalSVC().fit(X, y).decision_function(X), range(2)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fit_fork_fit():
    python("""
    fit = lambda: IncrementalSVC().fit(X[:5000], y[:5000] % 2).objective_
    expected = fit()
    if (child := os.fork()) == 0:
        os._exit(fit() != expected)
    assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("classes", [2, 5])
def test_ctrl_c_stops_a_long_fit_and_keeps_the_earlier_model(classes):
    done = python(f"""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = IncrementalSVC(verbose=True).fit(X[:3000], y[:3000] % {classes})
    before = model.decision_function(X[:100])
    import livesvm.machine.call as call
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    first = iter([timer.start])
    call.print = lambda *line, **how: (print(*line, **how), [start() for start in first])  # once it shows progress
    try:
        model.partial_fit(X, y % {classes})
    except KeyboardInterrupt:
        print(len(model.ids_), np.array_equal(model.decision_function(X[:100]), before))
    """)
    assert done.stdout.split() == ["3000", "True"]
    assert "aiming for 0.001" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_may_land_anywhere():
    done = python("""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    X, y = X[:20_000, :5], y[:20_000] % 5
    model = IncrementalSVC().fit(X[:300], y[:300]).partial_fit(X[300:2000], y[300:2000])
    before = model.decision_function(X[:100])
    for step in range(300):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.002 + step * 3e-5)
            model.partial_fit(X, y)
        except KeyboardInterrupt:
            pass
    print(np.array_equal(model.decision_function(X[:100]), before))
    """)
    assert done.stdout.split() == ["True"]


def test_the_default_thread_count_heeds_joblib(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(3)) == (1, 3)


def test_a_second_process_compiles_nothing():
    script = "IncrementalSVC().fit(X[:3000], y[:3000] % 3).forget([0]).predict(X[:10])"
    python(script)
    assert "compiling" not in python(script).stderr


def test_it_works_with_nowhere_to_cache():
    no_cache = dedent("""
    import numba.core.caching
    def read_only(self):
        raise PermissionError
    numba.core.caching._CacheLocator.ensure_cache_path = read_only
    """)
    done = python("print(IncrementalSVC().fit([[0], [1]], [0, 1]).predict([[0.9]]))", no_cache + START)
    assert (done.stdout, done.stderr.count("compiling")) == ("[1]\n", 1)
