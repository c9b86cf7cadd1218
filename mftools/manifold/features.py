"""Feature points: the local extrema of one eigenvector after another."""

import numpy as np

from mftools.arrays import Bools, Floats, Ints
from mftools.errors import DataError
from mftools.manifold.edges import neighbor_rows
from mftools.tables import Cloud


def local_extrema(values: Floats, neighbors: Ints, margin: float) -> Bools:
    """Mark the points that are above, or below, all their neighbours by more than `margin`."""
    gaps = values[:, None] - values[neighbors]
    return np.all(gaps > margin, axis=1) | np.all(gaps < -margin, axis=1)


class FeaturePoints:
    """Scans one date's eigenvectors as far as it is asked to, and computes more when they run out."""

    def __init__(self, points: Cloud, operator: str | None, margin: float) -> None:
        stored = str(points["operator"][0]) if "operator" in points else "paper"
        self.points, self.operator, self.margin = points, operator or stored, margin
        self.neighbors: Ints = neighbor_rows(points)
        usable = "eigenvectors" in points and self.operator == stored
        self.vectors: Floats = points["eigenvectors"] if usable else np.empty((len(points), 0))
        self.first_found = np.full(len(points), np.inf)  # the eigenvector that first marks each point
        self.peak = np.zeros(len(points), bool)  # whether it stands above its neighbours there
        self.scanned = 0

    @property
    def found(self) -> Bools:
        return self.first_found < np.inf

    def _more_vectors(self) -> bool:
        from mftools.manifold.eigen import MOST_EIGENVECTORS, eigenpairs  # SciPy is slow to import

        count = min(max(4 * self.scanned, 8), MOST_EIGENVECTORS)
        self.vectors = eigenpairs(self.neighbors, self.points["affinities"], self.operator, count)[1]  # type: ignore[arg-type]
        return self.vectors.shape[1] > self.scanned

    def at_least(self, wanted: int, among: Bools, *, or_all: bool = False) -> Bools:
        """The points, among those allowed, of the fewest whole eigenvectors that give this many."""
        while np.count_nonzero(among & self.found) < wanted:
            if self.scanned == self.vectors.shape[1] and not self._more_vectors():
                if or_all:
                    return among & self.found
                raise DataError(
                    f"{self.scanned:,} eigenvectors give only {np.count_nonzero(among & self.found):,} "
                    f"feature stocks on {self.points['date'][0]}, not {wanted:,}; lower --n or --k"
                )
            vector = np.array(self.vectors[:, self.scanned], np.float64)
            extreme = local_extrema(vector, self.neighbors, self.margin * np.abs(vector).max())
            new = extreme & ~self.found
            self.first_found[new], self.peak[new] = self.scanned, vector[new] > vector[self.neighbors[new, 0]]
            self.scanned += 1
        last_needed = np.sort(self.first_found[among])[wanted - 1] if wanted else -1
        return among & (self.first_found <= last_needed)
