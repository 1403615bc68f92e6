"""Results of validation inside an AnnData: one JSON string plus plain arrays, tied to their samples by name."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

import countclass.evaluation  # noqa: F401  (defines the records that are read here)
from countclass._annotated._messages import some
from countclass._annotated._slots import Slots, write_slots
from countclass._store._codec import decode, encode

_FORMAT, _FORMAT_VERSION = "countclass results", 1

#: The ending of each entry of `.uns`, and the tool that writes it.
_TOOLS = {
    "cv": "cross_validate",
    "permutation": "permutation_test",
    "learning_curve": "learning_curve",
    "panel_curve": "panel_curve",
    "diagnosis": "diagnose",
    "recommendation": "recommend",
}


class Stored(NamedTuple):
    """A result, and what it is about."""

    result: Any
    samples: pd.Index
    label_key: str
    group_key: str | None


def result_slot(adata: AnnData, key: str, ending: str) -> str:
    """Return the name of an entry of `.uns`, after checking that writing it would replace only an earlier result."""
    slot = Slots(key)(ending)
    entry = adata.uns.get(slot)
    # Joining AnnData objects can leave the arrays of a result without its text.
    is_result = isinstance(entry, Mapping) and set(entry) <= {"json", "arrays"}
    if slot in adata.uns and not (is_result and _FORMAT in str(entry.get("json", _FORMAT))[:40]):  # type: ignore[union-attr]
        raise ValueError(f"uns[{slot!r}] holds something other than such results. Choose another key_added.")
    return slot


def write_result(adata: AnnData, slot: str, stored: Stored, *, copy: bool) -> AnnData | None:
    """Write a result to `.uns`; return the copy if there is one."""
    arrays: dict[str, np.ndarray] = {}
    header = {
        "format": _FORMAT,
        "format_version": _FORMAT_VERSION,
        "label_key": stored.label_key,
        "group_key": stored.group_key,
        "result": encode(stored.result, "result", arrays),
        "samples": stored.samples.tolist(),
    }
    return write_slots(adata, copy=copy, uns={slot: {"json": json.dumps(header, allow_nan=False), "arrays": arrays}})


def find_result(adata: AnnData, key: str, ending: str) -> Stored:
    """Read a result, provided that `adata` still holds the samples that it is about."""
    slot, tool = Slots(key)(ending), f"cc.tl.{_TOOLS[ending]}"
    if slot not in adata.uns:
        raise ValueError(f"There are no results in uns[{slot!r}]. Run {tool} first, or give its key_added as key.")
    try:
        header = json.loads(str(adata.uns[slot]["json"]))
        if header["format_version"] > _FORMAT_VERSION:
            raise ValueError("a newer countclass wrote them")
        result = decode(header["result"], adata.uns[slot]["arrays"])
        stored = Stored(result, pd.Index(header["samples"]), header["label_key"], header["group_key"])
    except (IndexError, KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"The results in uns[{slot!r}] cannot be read: {cause}. Run {tool} again.") from error
    if len(gone := stored.samples[~stored.samples.isin(adata.obs_names)]) or adata.n_obs < len(stored.samples):
        raise ValueError(
            f"The results in uns[{slot!r}] are about {len(stored.samples):,} samples, and this AnnData lacks "
            f"{some(gone, 3) or 'some of them'}: it was subset or renamed since. Use the original, or run {tool} again."
        )
    return stored
