"""The versioned layout of a stored model; see docs/model-format.md."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from countclass._store._codec import decode, encode
from countclass.models import METHODS, CountEstimator
from countclass.models._registry import method_name

FORMAT_VERSION = 1
_FORMAT = "countclass model"


@dataclass(frozen=True, eq=False)
class NamedModel:
    """A fitted estimator with the names that let it meet new data."""

    estimator: CountEstimator
    genes: pd.Index
    label_key: str
    #: The version of countclass that fitted it; None for the one that is running.
    version: str | None = None

    @property
    def method(self) -> str:
        return method_name(self.estimator)

    @property
    def fingerprint(self) -> int:
        """A checksum that ties predictions to the model that made them."""
        fitted = self.estimator.model_
        parts = [fitted.genes.mean, fitted.log_prior, np.array([fitted.temperature]), fitted.rule.importance]
        return zlib.crc32(np.concatenate(parts).astype("<f4").tobytes() + self.method.encode())


@cache
def _package_version() -> str:
    return version("countclass")


def dump(model: NamedModel) -> dict[str, Any]:
    """Return the entry for `.uns`."""
    arrays: dict[str, np.ndarray] = {}
    # How many threads to use is up to whoever predicts.
    parameters = {name: value for name, value in model.estimator.get_params().items() if name != "n_jobs"}
    header = {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        "countclass_version": model.version or _package_version(),
        "method": model.method,
        "label_key": model.label_key,
        "classes": model.estimator.classes_.tolist(),
        "parameters": {name: encode(value, f"parameters.{name}", arrays) for name, value in parameters.items()},
        "model": encode(model.estimator.model_, "model", arrays),
        "genes": model.genes.tolist(),
    }
    return {"json": json.dumps(header, allow_nan=False), "arrays": arrays}


def is_model(entry: Any) -> bool:
    """Tell whether an entry of `.uns` is a model, whole or not."""
    if not isinstance(entry, Mapping):
        return False
    arrays = entry.get("arrays")
    has_arrays = isinstance(arrays, Mapping) and any(str(name).startswith("model.") for name in arrays)
    return has_arrays or _FORMAT in str(entry.get("json", ""))[:40]


def load(entry: Mapping[str, Any]) -> NamedModel:
    """Rebuild a model from its entry in `.uns`."""
    try:
        header = json.loads(str(entry["json"]))
        if header["format_version"] <= FORMAT_VERSION:
            return _build(header, entry["arrays"])
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise ValueError(
            f"The model is incomplete or damaged: {cause}. Joining AnnData objects can leave half a model; "
            "use the original object or file, or fit again."
        ) from error
    raise ValueError(
        f"The model has format version {header['format_version']}, and this countclass reads up to {FORMAT_VERSION}. "
        "It was written by a newer version: upgrade countclass."
    )


def _build(header: dict[str, Any], arrays: Mapping[str, Any]) -> NamedModel:
    parameters = {name: decode(value, arrays) for name, value in header["parameters"].items()}
    estimator = METHODS[header["method"]](**parameters)
    estimator.model_ = decode(header["model"], arrays)
    estimator.classes_ = pd.Index(header["classes"]).to_numpy()
    estimator.n_features_in_ = len(header["genes"])
    genes = pd.Index(header["genes"], dtype=object)
    return NamedModel(estimator, genes, header["label_key"], header["countclass_version"])
