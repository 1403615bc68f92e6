"""An h5ad file with all of its matrices left on disk. anndata's own backed mode loads the layers."""

from pathlib import Path
from typing import Any

import h5py
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset


def open_h5ad(path: Path) -> AnnData:
    """Return an AnnData whose matrices keep the file open, read-only, for as long as they live."""
    file = h5py.File(path, "r")
    raw = file.get("raw")
    return AnnData(
        _on_disk(file.get("X")),
        obs=read_elem(file["obs"]),
        var=read_elem(file["var"]),
        uns=read_elem(file["uns"]) if "uns" in file else None,
        layers={name: _on_disk(layer) for name, layer in file.get("layers", {}).items()},
        raw={"X": _on_disk(raw["X"]), "var": read_elem(raw["var"])} if isinstance(raw, h5py.Group) else None,
    )


def _on_disk(stored: h5py.Group | h5py.Dataset | None) -> Any:
    return sparse_dataset(stored) if isinstance(stored, h5py.Group) else stored
