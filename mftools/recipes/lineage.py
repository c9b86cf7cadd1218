"""A name for a stage's result that changes whenever anything that led to it does."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mftools.recipes.execution import digest
from mftools.recipes.recipe import Reference, Step


def _definitions(step: Step) -> list[str]:
    if step.command.declares.fetches:
        return []
    named = [value for name, value in sorted(step.flags.items()) if not step.command.flags[name].takes_table]
    return [digest(value) for value in named if isinstance(value, Path)]


def lineage(step: Step, steps: Sequence[Step], folder: Path) -> str:
    """A hash of the commands, flags, inputs and wiring behind a step, as the recipe states them.

    Data files count by their path from the recipe's folder and not by content, since they grow every
    day. For that reason `end` does not count, nor the exports that are appended to a market. A file of
    definitions, such as formulas, counts by its content.
    """

    def identity(value: Any) -> Any:
        if isinstance(value, tuple):
            return [identity(item) for item in value]
        if isinstance(value, Reference):
            return lineage(steps[value.step], steps, folder), value.part
        return os.path.relpath(value, folder) if isinstance(value, Path) else value

    stored = step.command.declares.appended_to(step.flags)
    if stored is not None:
        described = identity(stored)
    else:
        flags = sorted((name, identity(value)) for name, value in step.flags.items() if name != "end")
        described = [step.command.name, identity(step.patterns or step.inputs), flags, _definitions(step)]
    return hashlib.sha256(repr(described).encode()).hexdigest()[:12]
