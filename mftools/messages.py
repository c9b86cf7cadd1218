"""Notes and progress. Both go to standard error; from Python, enable the `mftools` logger."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")

log = logging.getLogger("mftools")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar at a terminal, once the loop has taken a second."""
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, leave=False, delay=1)
