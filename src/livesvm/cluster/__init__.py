"""The source methods' clusterers, as scikit-learn estimators. Nothing here knows of SVMs."""

from livesvm.cluster.fuzzy import FuzzyCMeans
from livesvm.cluster.graph import NeighborGraphClustering
from livesvm.cluster.som import SelfOrganizingMap
from livesvm.cluster.som_kmeans import SOMKMeans

__all__ = ["FuzzyCMeans", "NeighborGraphClustering", "SOMKMeans", "SelfOrganizingMap"]
