"""Columns: a NumPy array of numbers, booleans or days, coded text, or a list in each row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mftools.arrays import Dates, Ints, Strings
from mftools.errors import DataError


@dataclass(frozen=True, eq=False)
class Text:
    """Text as codes into sorted, distinct labels, so codes sort as the text does. Missing is ""."""

    codes: Ints
    labels: Strings

    @classmethod
    def of(cls, strings: Any) -> Text:
        labels, codes = np.unique(np.asarray(strings, dtype=str), return_inverse=True)
        return cls(codes.astype(np.int32), labels)

    @classmethod
    def coded(cls, codes: Ints, labels: Any) -> Text:
        """From codes into labels that may repeat or be out of order."""
        ordered = cls.of(labels)
        return cls(ordered.codes[codes], ordered.labels)

    @classmethod
    def joined(cls, pieces: Iterable[tuple[Ints, list[str]]]) -> Text:
        """As `coded`, for several pairs of codes and labels, end to end."""
        seen: dict[str, int] = {}
        numbered = [
            (codes, np.array([seen.setdefault(label, len(seen)) for label in labels], np.int32))
            for codes, labels in pieces
        ]
        ordered = cls.of(list(seen))
        joined, start = np.empty(sum(len(codes) for codes, _ in numbered), np.int32), 0
        for codes, numbers in numbered:
            joined[start : start + len(codes)] = ordered.codes[numbers].take(codes.astype(np.intp))
            start += len(codes)
        return cls(joined, ordered.labels)

    def strings(self) -> Strings:
        return self.labels[self.codes]

    def map(self, change: Callable[[str], str]) -> Text:
        labels = self.labels.tolist()
        changed = [change(label) for label in labels]
        return self if changed == labels else Text.coded(self.codes, changed)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Text:
        return Text(self.codes[rows], self.labels)


@dataclass(frozen=True, eq=False)
class Ragged:
    """A list in each row: row i is values[offsets[i]:offsets[i + 1]]."""

    values: Any
    offsets: Ints

    @classmethod
    def of(cls, matrix: np.ndarray) -> Ragged:
        return cls(as_column(matrix.ravel()), np.arange(len(matrix) + 1) * matrix.shape[1])

    def matrix(self) -> np.ndarray:
        """The rows as a 2-D array. They must be equally long, as they are within a date or a fit."""
        lengths = np.diff(self.offsets)
        if len(lengths) and np.ptp(lengths):
            raise DataError("a list column has rows of different lengths where they must be equally long")
        return plain(self.values).reshape(len(self), lengths[0] if len(lengths) else 0)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: Any) -> Ragged:
        starts, stops = self.offsets[:-1][rows], self.offsets[1:][rows]
        offsets = np.concatenate([[0], np.cumsum(stops - starts)])
        if len(starts) and np.array_equal(starts[1:], stops[:-1]):
            return Ragged(self.values[starts[0] : stops[-1]], offsets)
        shifts = np.repeat(starts - offsets[:-1], stops - starts)
        return Ragged(self.values[shifts + np.arange(offsets[-1])], offsets)


Column = np.ndarray | Text | Ragged


def as_column(values: Any) -> Column:
    """Strings become Text, a 2-D array becomes Ragged, and times become days."""
    if isinstance(values, Text | Ragged):
        return values
    array = np.asarray(values)
    if array.ndim == 2:
        return Ragged.of(array)
    if array.dtype.kind in "UO":
        return Text.of(array)
    return array.astype("datetime64[D]", copy=False) if array.dtype.kind == "M" else array


def plain(column: Column) -> np.ndarray:
    """Text as an array of strings, equally long lists as a 2-D array."""
    if isinstance(column, Text):
        return column.strings()
    return column.matrix() if isinstance(column, Ragged) else column


def sortable(column: Any) -> np.ndarray:
    if isinstance(column, Text):
        return column.codes
    return column.view(np.int64) if column.dtype.kind == "M" else column


def stock_date_keys(stocks: Ints, dates: Dates | np.datetime64) -> Ints:
    """Numbers that sort as (stock, date) does."""
    return (stocks.astype(np.int64) << 32) + np.asarray(dates, "datetime64[D]").view(np.int64)


def blank(like: Column, length: int) -> Column:
    """A column of missing values."""
    if isinstance(like, Text):
        return Text(np.zeros(length, np.int32), np.array([""]))
    if isinstance(like, Ragged):
        return Ragged(like.values[:0], np.zeros(length + 1, np.int64))
    return np.full(length, np.datetime64("NaT", "D") if like.dtype.kind == "M" else np.nan)


def concatenate(pieces: Sequence[Any]) -> Column:
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], Text):
        if all(piece.labels is pieces[0].labels for piece in pieces):
            return Text(np.concatenate([piece.codes for piece in pieces], dtype=np.int32), pieces[0].labels)
        return Text.joined((piece.codes, piece.labels.tolist()) for piece in pieces)
    if isinstance(pieces[0], Ragged):
        lengths = np.concatenate([[0], *(np.diff(piece.offsets) for piece in pieces)])
        return Ragged(concatenate([piece.values for piece in pieces]), np.cumsum(lengths))
    return np.concatenate(pieces)
