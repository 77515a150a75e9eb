"""The service under a steady load, and a distributed fit of five million simulated rows."""

import http.client
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter, sleep

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.server import running
from livesvm import IncrementalSVC, TableModel
from livesvm.distributed import fit_distributed
from livesvm.simulate import strip_mill

_TARGET = "tensile_strength"
_FITTED = 5000  # rows
_WARM_UP = 3


def paced(port: int, route: str, rows: list[dict[str, object]], rate: float, start: float) -> list[float]:
    """Latencies from when each request was due, so that a stall counts against every request it delays."""
    connection, latencies = http.client.HTTPConnection("127.0.0.1", port), []
    for number, row in enumerate(rows):
        sleep(max(0.0, (due := start + number / rate) - perf_counter()))
        connection.request("POST", route, json.dumps({"rows": [row]}).encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        assert response.status == 200, response.read()
        response.read()
        latencies.append(perf_counter() - due)
    return latencies


def under_load(path: Path, rate: int, log: bool, results: int, seconds: int, connections: int = 4) -> None:
    """The results are for the oldest rows that wait, or without a log, come with their rows."""
    coils = strip_mill(_FITTED + 10_000)[_FITTED:]
    rows = coils.drop(columns=_TARGET).to_dict("records")
    learned = (coils[["coil", _TARGET]] if log else coils).to_dict("records")
    with running(path, *["--log"] * log) as (_, client), ThreadPoolExecutor(connections + 1) as pool:
        port = client.base_url.port or 0
        paced(port, "/predict", rows[:_WARM_UP], 100, 0)
        paced(port, "/learn", learned[:_WARM_UP], 100, 0)
        start, asked = perf_counter() + 0.1, rows[_WARM_UP:][: rate * seconds]
        learner = pool.submit(paced, port, "/learn", learned[_WARM_UP:][: results * seconds], results, start + 0.5)
        askers = [
            pool.submit(paced, port, "/predict", asked[at::connections], rate / connections, start + at / rate)
            for at in range(connections)
        ]
        figures = {"predict": np.concatenate([asker.result() for asker in askers]), "learn": learner.result()}
    print(f"{rate} predictions a second{', logged' * log}, and {results} results:", end="")
    for name, latencies in figures.items():
        if len(latencies):
            print(" {} p50 {:.1f} ms, p99 {:.1f} ms;".format(name, *1e3 * np.quantile(latencies, [0.5, 0.99])), end="")
    print(flush=True)


def service(seconds: int = 15) -> None:
    for name, settings in ("The automatic model", {"ordered": True}), ("One SVM", {"method": "exact"}):
        print(name)
        model = TableModel(_TARGET, "coil", spec=f"{_TARGET}=430:", **settings).fit(
            strip_mill(_FITTED + 10_000)[:_FITTED]
        )
        for load in (500, False, 0), (500, False, 10), (200, True, 10):
            with tempfile.TemporaryDirectory() as folder:
                model.save(path := Path(folder) / "mill.lsvm")
                under_load(path, *load, seconds)


def cluster(rows: int = 5_000_000) -> None:
    random = da.random.default_rng(0)
    X = random.normal(size=(rows, 3), chunks=(250_000, 3))
    y = da.sin(2 * X[:, 0]) + X[:, 1] > 0
    X = X + 0.1 * (2 * y[:, None] - 1) * np.array([0, 1, 0])
    y = y ^ (random.random(rows, chunks=250_000) < 1e-4)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
        Client(workers) as client,
    ):
        started = perf_counter()
        model = fit_distributed(IncrementalSVC(C=10), X, y, client=client)
    held, moved = max(each.rows_held for each in model.rounds_), sum(each.bytes_moved for each in model.rounds_)
    print(f"{rows} rows: {perf_counter() - started:.0f} s, {len(model.rounds_)} rounds, {moved / 1e6:.0f} MB sent,")
    print(f"at most {held} rows ({held / rows:.2%}) on the driver, {len(model.support_)} support vectors")


if __name__ == "__main__":
    service()
    cluster()
