"""One index's or strategy's series in a table of levels."""

import numpy as np

from mftools.errors import DataError, UsageError, some
from mftools.tables import Levels
from mftools.tables.symbols import canonical

_NAMES_SHOWN = 8


def series_named(levels: Levels, name: str) -> Levels:
    """A symbol may be in any vendor's spelling."""
    names = levels["strategy"]
    for spelling in (name, canonical(name)):
        if spelling in names:
            return levels.take(names == spelling)
    raise DataError(f"there are no levels for {name}; the table has {some(np.unique(names), _NAMES_SHOWN)}")


def benchmark_series(levels: Levels, benchmark: str | None) -> Levels:
    """The series that --benchmark names, or else the table's only one."""
    if benchmark:
        return series_named(levels, benchmark)
    names = np.unique(levels["strategy"])
    if len(names) > 1:
        raise UsageError(f"--levels has {some(names, _NAMES_SHOWN)}; name one with --benchmark")
    return levels
