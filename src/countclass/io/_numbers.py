"""Numbers as spreadsheets in any locale write them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from countclass._annotated import warn
from countclass.io._vocabulary import MISSING


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}'’ \u00a0\u202f]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_GROUP_MARKS = dict.fromkeys("'’ \u00a0\u202f")
_PLAIN = {
    ".": str.maketrans(_GROUP_MARKS | {",": None}),
    ",": str.maketrans(_GROUP_MARKS | {".": None, ",": "."}),
}
_CODE = re.compile(r"0\d+|\d{16,}")  # as a number it would lose digits
# Among this many fractions, some would end in 0, or lie below 1 or above 1000.
_TOO_MANY_FOR_FRACTIONS = 100


def is_number(text: str) -> bool:
    """Tell whether a text is a number with either decimal mark."""
    return text.isdecimal() or any(spelling.fullmatch(text) for spelling in _SPELLINGS.values())


def possible_marks(text: str) -> str:
    """Return the decimal marks under which a text is a number."""
    return "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text))


def decimal_mark(texts: Iterable[str]) -> str:
    """Return the decimal mark that distinct texts show, or raise if they could be read in two ways."""
    shown: dict[str, list[str]] = {".": [], ",": [], ".,": [], "": []}
    has_bare = False
    for text in texts:
        if "." in text or "," in text:
            shown[possible_marks(text)].append(text)
        else:
            has_bare |= text.isdecimal()
    points, commas, either = shown["."], shown[","], shown[".,"]
    if points and commas:
        raise ValueError(f"{points[0]!r} and {commas[0]!r} have different decimal marks. Use one throughout.")
    if points or commas or not either:
        return "," if commas else "."
    seen, other = (",", ".") if "," in either[0] else (".", ",")
    if has_bare and len(either) >= _TOO_MANY_FOR_FRACTIONS and not any(other in text for text in either):
        warn(f"Read the {seen!r} in numbers like {either[0]!r} as a thousands separator. If not, set decimal={seen!r}.")
        return other
    raise ValueError(
        f"{either[0]!r} could be a fraction or {either[0].replace(seen, '')}. Set decimal={seen!r} if it is a "
        f"fraction, or decimal={other!r} if the {seen!r} separates thousands."
    )


def to_numbers(cells: np.ndarray, decimal: str | None) -> np.ndarray:
    """Convert texts that share one decimal mark to floats, with NaN for whatever is not a number."""
    codes, texts = pd.factorize(cells.ravel())
    mark = decimal or decimal_mark(texts)
    values = [float(text.translate(_PLAIN[mark])) if _SPELLINGS[mark].fullmatch(text) else np.nan for text in texts]
    return np.array(values)[codes].reshape(cells.shape)


def is_whole(values: np.ndarray) -> bool:
    """Tell whether floats are integers, small enough to be exact."""
    return bool(np.all((values == np.rint(values)) & (np.abs(values) < 2**53)))


def typed(name: str, cells: np.ndarray, decimal: str | None, hints_at_comma: bool) -> Any:
    """Return a column of annotation as numbers if it holds nothing else, and otherwise as categories."""
    if cells.dtype != object:
        return cells
    texts = [text for text in pd.unique(cells) if text and text not in MISSING]
    if texts and all(is_number(text) and not _CODE.fullmatch(text) for text in texts):
        try:
            # Measurements like 7.125 are ordinary, so the decimal point is not doubted without a reason.
            mark = decimal or (decimal_mark(texts) if hints_at_comma or "," in "".join(texts) else ".")
            if wrong := [text for text in texts if mark not in possible_marks(text)]:
                raise ValueError(f"{wrong[0]!r} is not a number with decimal={mark!r}.")
        except ValueError as error:
            warn(f"The column {name!r} was kept as text: {error}")
        else:
            values = to_numbers(cells, mark)
            known = ~np.isnan(values)
            if not is_whole(values[known]):
                return values
            return values.astype(np.int64) if known.all() else pd.array(values, dtype="Int64")
    return pd.Categorical(np.where(cells == "", np.array(None), cells))
