"""Clusters a table's rows, encoded and scaled as a TableModel would have them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from livesvm.cluster import FuzzyCMeans, NeighborGraphClustering, SelfOrganizingMap, SOMKMeans
from livesvm.reading.names import with_tidy_names
from livesvm.table.design import Layout, Scale, points_of
from livesvm.table.inference import infer_schema
from livesvm.table.schema import Schema


def cluster_table(
    table: pd.DataFrame, method: str, clusters: int | None, na: Sequence[str] | None, **columns: Any
) -> tuple[pd.DataFrame, Schema]:
    """A column `cluster`, and for the fuzzy method each row's `membership` of it."""
    table = with_tidy_names(table)
    if method == "graph" and clusters is not None:
        raise ValueError("The graph method finds the number of clusters itself, so it takes no --clusters.")
    rows, schema = infer_schema(table, (), time=None, task=None, na=na, **columns).convert(table, learning=False)
    assert rows.values is not None
    layout = Layout.of(schema.features, rows.values).with_categories(schema.features, rows.values)
    points = points_of(rows.values, Scale.of(layout.measured(rows.values)), layout)
    if method == "fuzzy":
        count = clusters or SOMKMeans(random_state=0).fit(points).n_clusters_
        fuzzy = FuzzyCMeans(count, random_state=0).fit(points)
        added = {"cluster": fuzzy.labels_, "membership": fuzzy.memberships_.max(axis=1)}
        return pd.DataFrame(added, table.index), schema
    side = max(12, int(np.sqrt(3 * (clusters or 0))))
    clusterer: Any = {
        "som-kmeans": SOMKMeans(clusters, grid=(side, side), random_state=0),
        "som": SelfOrganizingMap((1, clusters) if clusters else (10, 10), random_state=0),
        "graph": NeighborGraphClustering(),
    }[method]
    return pd.DataFrame({"cluster": clusterer.fit_predict(points)}, table.index), schema
