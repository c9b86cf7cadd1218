"""Names for the array types used throughout, and blocks of their rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Dates = NDArray[np.datetime64]
Strings = NDArray[np.str_]


def row_blocks(length: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]
