"""Clusters a table's rows, encoded and scaled as a TableModel would have them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from livesvm.cluster import FuzzyCMeans, NeighborGraphClustering, SelfOrganizingMap, SOMKMeans
from livesvm.features.clean import CleanRows
from livesvm.features.encoding import for_distances
from livesvm.features.review import Review
from livesvm.notes import warn_of
from livesvm.records.merging import spelled_cells
from livesvm.records.records import Records
from livesvm.table import findings
from livesvm.table.first_rows import first_batch
from livesvm.table.model import TableModel
from livesvm.table.parameters import declared_of, names


class Clustering(NamedTuple):
    added: pd.DataFrame  # a column `cluster`, and for the fuzzy method each row's `membership` of it
    kinds: dict[str, str]  # of the features
    ignored: dict[str, str]


def cluster_table(table: pd.DataFrame, method: str, clusters: int | None, **columns: Any) -> Clustering:
    """`columns` are the parameters of `TableModel` that say what the columns are."""
    if method == "graph" and clusters is not None:
        raise ValueError("The graph method finds the number of clusters itself, so it takes no --clusters.")
    # Each line is clustered as it stands, so ids need not be there or be distinct.
    columns["ignore"] = [*names(columns.get("ignore")), *names(columns.pop("id", None))]
    parameters = TableModel((), **columns).checked_parameters()
    batch = first_batch(table, parameters)
    records = Records(batch.schema)
    cells = spelled_cells(batch, records)
    declared = declared_of(parameters, batch.schema)
    clean = CleanRows(len(batch.schema.columns))
    review = clean.review = Review.of(cells, batch.schema, declared)
    review.require_features()
    warn_of(findings.about_cells(cells, table.index, review, batch.schema.names))
    values = clean.of_cells(cells, records, declared)
    added = _clusters(for_distances(values, review.layout).points(values), method, clusters)
    return Clustering(pd.DataFrame(added, table.index), batch.schema.kinds_of(review.features), review.ignored)


def _clusters(points: np.ndarray, method: str, clusters: int | None) -> dict[str, np.ndarray]:
    if method == "fuzzy":
        count = clusters or SOMKMeans(random_state=0).fit(points).n_clusters_
        fuzzy = FuzzyCMeans(count, random_state=0).fit(points)
        return {"cluster": fuzzy.labels_, "membership": fuzzy.memberships_.max(axis=1)}
    side = max(12, int(np.sqrt(3 * (clusters or 0))))
    clusterer: Any = {
        "som-kmeans": SOMKMeans(clusters, grid=(side, side), random_state=0),
        "som": SelfOrganizingMap((1, clusters) if clusters else (10, 10), random_state=0),
        "graph": NeighborGraphClustering(),
    }[method]
    return {"cluster": clusterer.fit_predict(points)}
