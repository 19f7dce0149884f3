"""The modes of one curve: of its proximity matrix, or of its vibration as an elastic body."""

from typing import NamedTuple

import numpy as np

from engine.core import ComplexArray, FloatArray
from engine.geometry import normalise_complex

#: Modes that describe a curve.
MODE_COUNT = 12
#: Further modes among which their counterparts are sought, since the order may differ.
EXTRA_MODE_COUNT = 3
#: Shapiro and Brady's σ, in radii of the curve.
PROXIMITY_SIGMA = 1.5
#: The σ of Sclaroff and Pentland's Gaussian interpolants, in radii of the curve.
ELEMENT_SIGMA = 0.3
#: Poisson's ratio of the elastic sheet.
POISSON_RATIO = 0.3
#: The lowest modes of vibration are rigid motions, which do not depend on shape.
RIGID_MODE_COUNT = 3
#: Combinations of interpolants with less than this fraction of the greatest mass are redundant.
MIN_RELATIVE_MASS = 1e-6
#: An eigenvector is rounding error if its eigenvalue is below this fraction of the greatest.
MIN_RELATIVE_EIGENVALUE = 1e-8


class CurveModes(NamedTuple):
    """The first modes of a curve, each with a mean square of 1 over its samples."""

    vectors: FloatArray  # (sample, component, mode)
    log_eigenvalues: FloatArray  # (mode,)


def compute_proximity_modes(points: ComplexArray, closed: bool) -> CurveModes:
    """Return Shapiro and Brady's eigenvectors of H = exp(−r² / 2σ²), for chords of length r."""
    nodes = _standardise_nodes(points, closed)
    proximity = _evaluate_gaussian(nodes[:, None] - nodes, PROXIMITY_SIGMA)
    eigenvalues, eigenvectors = np.linalg.eigh(proximity)
    return _select_first_modes(eigenvectors[:, None, ::-1], eigenvalues[::-1], closed)


def compute_vibration_modes(points: ComplexArray, closed: bool) -> CurveModes:
    """Return Sclaroff and Pentland's solutions of K φ = ω² M φ, with a node at each sample.

    Displacements are tangential and normal to the curve, so that they are invariant to rotation.
    """
    nodes = _standardise_nodes(points, closed)
    mass, stiffness = compute_element_matrices(nodes, ELEMENT_SIGMA)
    # Close nodes make M singular. In a basis of unit mass the eigenproblem is an ordinary one.
    masses, basis = np.linalg.eigh(mass)
    is_kept = masses > MIN_RELATIVE_MASS * masses[-1]
    basis = basis[:, is_kept] / np.sqrt(masses[is_kept])
    reduced_stiffness = np.block([list(row) for row in basis.T @ stiffness @ basis])
    eigenvalues, eigenvectors = np.linalg.eigh(reduced_stiffness)
    x_coefficients, y_coefficients = np.split(eigenvectors, 2)
    basis_at_nodes = _evaluate_gaussian(nodes[:, None] - nodes, ELEMENT_SIGMA) @ basis
    displacements = basis_at_nodes @ x_coefficients + 1j * (basis_at_nodes @ y_coefficients)
    tangents = np.roll(nodes, -1) - np.roll(nodes, 1) if closed else np.gradient(nodes)
    # A cusp has no tangent.
    tangents = np.where(np.abs(tangents) > 1e-9, normalise_complex(tangents), 0)
    local = (displacements * tangents.conj()[:, None])[:, RIGID_MODE_COUNT:]
    vectors = np.stack([local.real, local.imag], axis=1)
    return _select_first_modes(vectors, eigenvalues[RIGID_MODE_COUNT:], closed)


def compute_element_matrices(nodes: ComplexArray, sigma: float) -> tuple[FloatArray, FloatArray]:
    """Return the mass (node, node) and stiffness (space, space, node, node) of a sheet.

    It is in plane stress, and is displaced by a sum of Gaussians of this `sigma`, one on each node.
    Both are integrals over the plane of products of those Gaussians or of their derivatives.
    """
    chords = nodes[:, None] - nodes
    mass = np.pi * sigma**2 * _evaluate_gaussian(chords, np.sqrt(2) * sigma)
    x = chords.real / (2 * sigma**2)
    y = chords.imag / (2 * sigma**2)
    xx = 0.5 / sigma**2 - x * x
    yy = 0.5 / sigma**2 - y * y
    shear = (1 - POISSON_RATIO) / 2
    coupling = (POISSON_RATIO + shear) * (-x * y)
    return mass, mass * np.array([[xx + shear * yy, coupling], [coupling, yy + shear * xx]])


def _standardise_nodes(points: ComplexArray, closed: bool) -> ComplexArray:
    """Centre the distinct samples, and scale them to radius 1."""
    nodes = points[:-1] if closed else points
    return (nodes - nodes.mean()) / nodes.std()


def _evaluate_gaussian(chords: ComplexArray, sigma: float) -> FloatArray:
    return np.exp(-(chords.real**2 + chords.imag**2) / (2 * sigma**2))


def _select_first_modes(vectors: FloatArray, eigenvalues: FloatArray, closed: bool) -> CurveModes:
    vectors = vectors[..., : MODE_COUNT + EXTRA_MODE_COUNT]
    eigenvalues = eigenvalues[: MODE_COUNT + EXTRA_MODE_COUNT]
    min_eigenvalue = MIN_RELATIVE_EIGENVALUE * eigenvalues.max()
    rms = np.sqrt((vectors**2).sum(axis=1).mean(axis=0))
    vectors = vectors * (eigenvalues > min_eigenvalue) / rms
    if closed:
        vectors = np.concatenate([vectors, vectors[:1]])
    return CurveModes(vectors, np.log(eigenvalues.clip(min_eigenvalue)))
