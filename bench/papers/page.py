"""Pieces of the generated page."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parents[2] / "docs"
RECIPES = DOCS / "recipes"


def table(frame: pd.DataFrame, style: str | dict[str, str] = "", corner: str = "") -> str:
    """A frame as Markdown. `style` is a number format, for all columns or by column."""

    def cell(value: object, column: object) -> str:
        chosen = style if isinstance(style, str) else style.get(str(column), "")
        return value if isinstance(value, str) else "" if pd.isna(value) else format(value, chosen)

    rows = [[str(label), *(cell(row[column], column) for column in frame)] for label, row in frame.iterrows()]
    return _lines([[corner, *map(str, frame.columns)], ["---", *["--:"] * frame.shape[1]], *rows])


def claims(rows: Iterable[tuple[str, str, bool]]) -> str:
    """Each claim, what was measured, and whether it holds."""
    verdicts = [[claim, measured, "holds" if holds else "**fails**"] for claim, measured, holds in rows]
    return _lines([["the paper's claim", "measured", "verdict"], ["---"] * 3, *verdicts])


def _lines(rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)
