"""The base of everything that a stored model holds."""

from typing import Any, ClassVar


class Record:
    """A dataclass of numbers, strings, arrays, lists, dicts and other records.

    Class and field names are written to model files: renaming one needs a new format version and a migration.
    """

    types: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        Record.types[cls.__name__] = cls
