"""Principal components with each row left out in turn, without refitting.

Leaving out a row whose scores are z turns the scatter matrix diag(d) into diag(d) − ρ z zᵀ, with
ρ = N / (N − 1). Its eigenvalues are the roots μ of the secular equation 1 / ρ = Σ z² / (d − μ),
one between each pair of neighbouring poles d, and its eigenvectors are z / (d − μ).
"""

from typing import NamedTuple

import numpy as np

from engine.core import FloatArray, load_kernels
from engine.linalg.pca import PrincipalComponents

#: The smallest distance between two poles, as a fraction of the first pole.
MIN_POLE_SEPARATION = 1e-15
#: The smallest squared score, as a fraction of the first pole.
MIN_SQUARED_SCORE = 1e-60
#: The eigenvalue, as a fraction of the first pole, below which the other rows lack a mode.
MIN_EIGENVALUE = 1e-12
#: The smallest score in absolute terms, which gives a row at the mean a direction.
MIN_ABSOLUTE_SCORE = 1e-150


class LeaveOneOutPCA(NamedTuple):
    """Each row's absolute `scores` on the modes of the other rows, and those modes' `variance`.

    Both are 0 for a mode that the other rows lack.
    """

    scores: FloatArray  # (row, mode)
    variance: FloatArray  # (row, mode)
    #: Each row less the mean of the others, in the basis of the full fit, (row, component).
    offsets: FloatArray
    poles: FloatArray  # (component + 1,)
    #: Each root as its nearer pole and its shift from that pole, (row, mode, 2).
    roots: FloatArray

    def standardise_scores(self) -> FloatArray:
        """Return the scores in standard deviations."""
        return self.scores / np.sqrt(np.where(self.variance > 0, self.variance, 1))

    def compute_residual_norms(self) -> FloatArray:
        """Return the length of the part of each row that the modes do not explain."""
        squared_norms = (self.offsets**2).sum(axis=1) - (self.scores**2).sum(axis=1)
        return np.sqrt(np.maximum(squared_norms, 0))

    def compute_modes(self, row: int) -> FloatArray:
        """Return the modes (mode, component) without `row`, in the basis of the full fit."""
        nearer_poles, shifts = self.roots[row].T
        offset = self.offsets[row]
        min_square = MIN_SQUARED_SCORE * (offset @ offset)
        offset = np.where(offset**2 > min_square, offset, np.sqrt(min_square) + MIN_ABSOLUTE_SCORE)
        vectors = offset / (self.poles[:-1] - nearer_poles[:, None] - shifts[:, None])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def compute_leave_one_out_pca(components: PrincipalComponents, mode_count: int) -> LeaveOneOutPCA:
    """Return the first `mode_count` modes of a data matrix without each of its rows."""
    row_count, rank = components.scores.shape
    scatter = components.variance * (row_count - 1)
    unit = max(float(scatter[0]), np.finfo(float).tiny)
    poles = np.r_[scatter / unit, 0] + MIN_POLE_SEPARATION * np.arange(rank, -1, -1)
    squared_scores = np.full((row_count, rank + 1), MIN_SQUARED_SCORE)
    squared_scores[:, :rank] += components.scores**2 / unit
    rho = row_count / (row_count - 1)
    kernels = load_kernels("engine.linalg.leave_one_out_kernels")
    solution = kernels.solve_secular_equations(poles, squared_scores, rho, min(mode_count, rank))
    nearer_poles, shifts, derivatives = np.moveaxis(solution, -1, 0)
    eigenvalues = nearer_poles + shifts
    has_mode = eigenvalues > MIN_EIGENVALUE
    return LeaveOneOutPCA(
        scores=np.where(has_mode, np.sqrt(unit / derivatives), 0),
        variance=np.where(has_mode, eigenvalues * unit / (row_count - 2), 0),
        offsets=rho * components.scores,
        poles=poles,
        roots=solution[..., :2],
    )
