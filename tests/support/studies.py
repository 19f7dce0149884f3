"""Small inputs of every kind, and their studies. Nothing changes a study, so tests share them."""

import warnings
from functools import cache

import numpy as np

import engine
from tests.support.invariants import to_xy

KINDS = {"body": "closed", "spot": "closed", "vein": "open", "marks": "points"}


def make_blob(rng, count=90):
    """Return a closed curve with no symmetry, as complex points that correspond."""
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False)
    bump = np.exp(-8 * (1 - np.cos(angle - 1.2)))
    a, b, c = 1 + 0.12 * rng.standard_normal(3)
    radius = 1 + 0.3 * a * np.cos(2 * angle) + 0.15 * b * np.sin(3 * angle + 1) + 0.6 * c * bump
    return radius * np.exp(1j * angle)


def make_hook(rng, count=40):
    """Return an open curve whose ends differ."""
    t = np.linspace(0, 1, count)
    return 1.4 * t - 0.7 + 0.5j * (1 + 0.15 * rng.standard_normal()) * t**4 - 0.3j


def make_blobs(count=8, seed=0):
    rng = np.random.default_rng(seed)
    return [to_xy(make_blob(rng)) for _ in range(count)]


def make_multipart_shapes(count=9, seed=0):
    """Return parts of every kind. Every third spot is absent, and every second vein reversed."""
    rng = np.random.default_rng(seed)
    shapes = []
    for index in range(count):
        factor = rng.uniform(1, 2) * np.exp(2j * np.pi * rng.random())
        shift = 5 * rng.random()
        parts = {
            "body": np.roll(make_blob(rng), rng.integers(90)),
            "spot": None if index % 3 == 2 else 0.2 * make_blob(rng, 30) + 0.3j,
            "vein": make_hook(rng)[:: -1 if index % 2 else 1],
            "marks": np.array([0.6 + 0.3j, -0.6, 0.4 + 0.9j]) + 0.02 * rng.standard_normal(3),
        }
        shapes.append({k: v if v is None else to_xy(factor * v + shift) for k, v in parts.items()})
    return shapes


def make_multipart_outlines(count=9, seed=0, prefix="c", **options):
    ids = [f"{prefix}{index}" for index in range(count)]
    return engine.as_outlines(make_multipart_shapes(count, seed), ids, kind=KINDS, **options)


def call_without_warnings(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", engine.InputWarning)
        return function(*arguments, **options)


@cache
def get_hand_study():
    return call_without_warnings(engine.build, engine.datasets.hands(8), 48)


@cache
def get_multipart_study():
    return call_without_warnings(
        engine.build, make_multipart_outlines(), {"body": 32, "spot": 12, "vein": 10}
    )


@cache
def get_face_study():
    return call_without_warnings(engine.build, engine.datasets.faces(12))
