"""Estimators as one JSON string plus plain arrays, which survive h5ad, zarr and library upgrades."""

from countclass._store._format import FORMAT_VERSION, NamedModel, dump, is_model, load

__all__ = ["FORMAT_VERSION", "NamedModel", "dump", "is_model", "load"]
