"""The most likely whole shape, given some landmarks or a partial outline."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

import xarray as xr
from numpy.typing import ArrayLike

from engine.core import InputError
from engine.data import Data, MirrorOption, get_mirror_option, has_outlines, is_outlines
from engine.models import complete_landmarks
from engine.study.fragments import place_on_fragments


def complete(
    model: Data,
    partial: Data | Mapping[Any, ArrayLike],
    *,
    absent: bool = False,
    mirror: MirrorOption = None,
) -> xr.Dataset:
    """Estimate the missing points of shapes from the training shapes of a model.

    Parameters
    ----------
    model : xarray.Dataset or xarray.DataTree
        A model, or a study. Completing outlines needs a study that was built from outlines.
    partial : xarray.Dataset or dict
        Landmarks with NaN, or with only some of the model's labels; ``{landmark: (x, y)}`` for
        one shape; or outlines, with ``partial=True`` on each incomplete curve.
    absent : bool, default False
        By default, a missing part stays absent if some training specimens lack it too. If True,
        estimate where it would lie.
    mirror : "auto", False or list of ids, optional
        The specimens to reflect, as for `project`.

    Returns
    -------
    xarray.Dataset
        Landmarks in their own coordinates, with these variables:

        - ``points`` (specimen, landmark, space) and ``present`` (specimen, landmark).
        - ``imputed`` (specimen, landmark): which points were estimated.
        - ``covariance`` (specimen, landmark, space, space_2): each point's error, measured by
          hiding the same points on held-out training shapes.
        - ``uncertainty`` (specimen, landmark): the square root of its trace.

    Raises
    ------
    InputError
        If `partial` does not have the model's landmarks or parts, or has too few points to align.

    See Also
    --------
    impute : Estimate the missing points of a dataset from that dataset.
    place : Put a study's landmarks on outlines, without completing them.

    Examples
    --------
    >>> study = engine.build(engine.datasets.hands(8), 16)
    >>> points = study["landmarks"]["points"].values[0]
    >>> completed = engine.complete(study, dict(enumerate(points[:12])))
    >>> int(completed["imputed"].sum())
    4
    """
    mirror = get_mirror_option(model, mirror)
    from_outlines = isinstance(partial, xr.Dataset) and is_outlines(partial)
    if from_outlines:
        if not has_outlines(model):
            raise InputError(
                "Completing an outline takes a study that was built from outlines. "
                "Pass one as model, or pass the observed landmarks as partial."
            )
        partial = place_on_fragments(cast(xr.DataTree, model), cast(xr.Dataset, partial), mirror)
    return complete_landmarks(model, partial, absent, mirror, from_outlines)
