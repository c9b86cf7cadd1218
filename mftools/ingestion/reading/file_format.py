"""The flags that say how a file is written."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from mftools.bounds import Whole
from mftools.errors import UsageError, suggestion
from mftools.ingestion.reading.sheets import Hints

Names = Mapping[str, str]  # each of our columns, and the folded names that files give it
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_COLUMN_PAIR = re.compile(r"(.+?)\s*=\s*(.+?)(?:\s*\*\s*([1-9]\d*(?:e\d)?|0\.\d*[1-9]))?")


@dataclass(frozen=True)
class Format:
    """How a file is written, where it does not show.

    Args:
        columns: The file's names for our columns, each with a unit if it needs one, such as
            'date=Day,close=Px,volume=Lots*100'.
        date_format: How dates are written, such as %d/%m/%Y. Needed only where they are ambiguous.
        decimal: The decimal mark. Needed only where a number such as 1,234 is ambiguous.
        encoding: The encoding of text files, such as cp1252. UTF-8, UTF-16 and GBK need none.
        delimiter: The character between fields, or tab or space. A comma, tab, semicolon or bar needs none.
        skip_lines: How many lines stand above the header. Default: it is sought in the first 30.
    """

    columns: Sequence[str] = ()
    date_format: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    skip_lines: Whole | None = None

    def of_side_file(self) -> Self:
        """For a file beside the main ones, such as --splits, which has its own columns and layout."""
        return replace(self, columns=(), delimiter=None, skip_lines=None)

    def hints(self, known: Container[str]) -> Hints:
        delimiter = _DELIMITERS.get((self.delimiter or "").lower(), self.delimiter)
        if delimiter and (len(delimiter) > 1 or not delimiter.isascii() or delimiter in '"\r\n'):
            raise UsageError(f"--delimiter must be one ASCII character, tab or space, not {delimiter!r}")
        return Hints(known, self.encoding, delimiter, self.skip_lines)

    def mapping(self, names: Names) -> dict[str, tuple[str, float | None]]:
        """Our name to the file's, and its unit."""
        mapped = {}
        for entry in self.columns:
            match = _COLUMN_PAIR.fullmatch(entry)
            if not match:
                raise UsageError(f"--columns takes pairs such as close=Px or volume=Lots*100, not {entry!r}")
            ours, theirs = (match[1], match[2]) if match[1] in names else (match[2], match[1])
            if ours not in names:
                hint = suggestion(match[1], names) or f" They are {', '.join(names)}."
                raise UsageError(f"--columns {entry} names none of our columns.{hint}")
            mapped[ours] = theirs, float(match[3]) if match[3] else None
        return mapped
