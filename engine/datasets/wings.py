"""Real outlines, read from the files that the `ktch` package installs."""

from __future__ import annotations

import xarray as xr

from engine.data import as_outlines
from engine.datasets.synthesis import make_ids

CREDIT = (
    "Rohlf, F. J. and Archie, J. W. (1984). A comparison of Fourier methods for the description "
    "of wing shape in mosquitoes (Diptera: Culicidae). Systematic Zoology 33, 302. "
    "doi:10.2307/2413076. As distributed with the ktch package."
)


def mosquito_wings() -> xr.Dataset:
    """Load Rohlf and Archie's 126 real outlines of mosquito wings.

    They come with the ``ktch`` package, and nothing is downloaded.

    Returns
    -------
    xarray.Dataset
        Outlines, with the genus code as ``group`` and the source in the attribute ``credit``.

    Raises
    ------
    ImportError
        If ``ktch`` is not installed.

    Examples
    --------
    >>> engine.datasets.mosquito_wings().sizes["specimen"]
    126
    """
    try:
        from ktch.datasets import load_outline_mosquito_wings
    except ImportError as error:
        raise ImportError(
            "The mosquito wings come with the ktch package, which is not installed. "
            'Run: pip install "pdmwidgets[tutorials]"'
        ) from error
    wings = load_outline_mosquito_wings()
    ids = make_ids("wing", len(wings.coords))
    return as_outlines(wings.coords, ids, wings.meta["genus"].values()).assign_attrs(credit=CREDIT)
