"""The smallest eigenpairs of W φ = λ A φ on a neighbour graph, in a basis that no solver chooses.

With ψ = A^½ φ this is the largest eigenpairs μ = 1 − λ of the sparse N = A^−½ (S + Sᵀ)/2 A^−½.
"""

from itertools import pairwise
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from mftools.arrays import Floats, Ints
from mftools.errors import DataError
from mftools.threads import single_blas_thread

Operator = Literal["paper", "laplacian"]

MOST_EIGENVECTORS = 1024
_DENSE_POINTS = 160
_REPEATED = 1e-10  # eigenvalues closer than this, relative to their size, are one


def _repeats(values: Floats) -> Ints:
    """Number the distinct values of a descending vector."""
    return np.cumsum(np.append(0, values[:-1] - values[1:] > _REPEATED * np.maximum(np.abs(values[1:]), 1)))


def _canonical_basis(vectors: Floats) -> Floats:
    """The basis of an eigenspace got by projecting the point that it holds most of, again and again.

    Only the space decides it, and ties go to the first point. For one vector this just fixes the sign.
    """
    rest, basis = vectors.copy(), np.empty_like(vectors)
    for column in range(vectors.shape[1]):
        held = np.einsum("ij,ij->i", rest, rest)
        point = int(np.argmax(held >= held.max() * (1 - 1e-6)))
        direction = rest[point] / np.sqrt(held[point])
        basis[:, column] = rest @ direction
        rest -= np.outer(basis[:, column], direction)
    return basis


def _lanczos(matrix: sparse.csr_array, count: int, skipped: Floats, sink: float) -> tuple[Floats, Floats]:
    """At least `count` of the largest eigenpairs, with every copy of each eigenvalue."""
    size, random = matrix.shape[0], np.random.default_rng(0)

    def largest(k: int, known: Floats, tolerance: float = 0) -> tuple[Floats, Floats]:
        rest = LinearOperator(matrix.shape, lambda x: matrix @ x - known @ (sink * (x @ known)), dtype=float)
        chosen = rest if known.size else matrix
        return eigsh(
            chosen, k, which="LA", v0=random.normal(size=size), tol=tolerance, ncv=min(size, 2 * k + 22)
        )

    values, vectors = largest(count, skipped)
    # One Lanczos run sees one vector of each eigenspace, so look for what it missed. A rough look
    # settles it when the next eigenvalue is clearly lower.
    cutoff = values.min() - _REPEATED * max(abs(values.min()), 1)
    while len(values) + skipped.shape[1] < size - 1:
        known = np.hstack([skipped, vectors])
        if largest(1, known, 1e-4)[0][0] < cutoff - 1e-3 * abs(cutoff):
            break
        value, vector = largest(1, known)
        if value[0] < cutoff:
            break
        values, vectors = np.append(values, value), np.hstack([vectors, vector])
    return values, vectors


def _piece(matrix: sparse.csr_array, count: int, skipped: Floats) -> tuple[Floats, Floats]:
    """The largest eigenpairs of one connected piece, descending, other than the `skipped` vectors."""
    size = matrix.shape[0]
    sink = 2 * matrix.sum(axis=1).max() + 1  # moves an eigenvalue below all the others
    if size <= max(_DENSE_POINTS, 4 * count):
        values, vectors = np.linalg.eigh(matrix.toarray() - sink * skipped @ skipped.T)
        values, vectors = values[skipped.shape[1] :], vectors[:, skipped.shape[1] :]
    else:
        try:
            values, vectors = _lanczos(matrix, count, skipped, sink)
        except ArpackError as error:
            raise DataError(f"the eigensolver did not converge ({error}); raise t or k") from error
    order = np.argsort(-values, kind="stable")
    values, vectors = values[order], vectors[:, order]
    edges = np.flatnonzero(np.diff(_repeats(values), prepend=-1, append=len(values)))
    for start, stop in pairwise(edges):
        if start < count:
            vectors[:, start:stop] = _canonical_basis(vectors[:, start:stop])
    return values[:count], vectors[:, :count]


def eigenpairs(neighbors: Ints, affinities: Floats, operator: Operator, count: int) -> tuple[Floats, Floats]:
    """Up to `count` eigenvalues λ, ascending, and their eigenvectors as columns, with φᵀAφ = 1.

    Each connected piece is solved alone, so an eigenvector is 0 off its piece. Equal eigenvalues of
    different pieces go in the order of the pieces' first points.
    """
    n, k = neighbors.shape
    directed = sparse.csr_array((affinities.ravel(), neighbors.ravel(), np.arange(n + 1) * k), (n, n))
    symmetric = (directed + directed.T) / 2
    root = np.sqrt(affinities.sum(axis=1) if operator == "paper" else symmetric.sum(axis=1))
    scaling = sparse.diags_array(1 / root)
    matrix = (scaling @ symmetric @ scaling).tocsr()
    labels = connected_components(symmetric, directed=False)[1]
    pieces = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    found = []
    with single_blas_thread():
        for points in pieces:
            constant = root[points, None] / np.linalg.norm(root[points])
            skipped = constant if operator == "laplacian" else constant[:, :0]
            values, vectors = _piece(
                matrix if len(pieces) == 1 else matrix[points][:, points], count, skipped
            )
            found += [(value, points, vector) for value, vector in zip(values, vectors.T, strict=True)]
    values = np.array([value for value, _, _ in found])
    descending = np.argsort(-values, kind="stable")
    chosen = descending[np.lexsort((descending, _repeats(values[descending])))][:count]
    eigenvectors = np.zeros((n, len(chosen)))
    for column, (_, points, vector) in enumerate(found[i] for i in chosen):
        eigenvectors[points, column] = vector / root[points]
    return 1 - values[chosen], eigenvectors
