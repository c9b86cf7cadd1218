"""Failures that a user can fix. The command line prints the message and exits with the code."""

from collections.abc import Iterable


class MftoolsError(Exception):
    exit_code = 1


class DataError(MftoolsError, ValueError):
    """The input cannot give an answer. Name the file, column, symbol or date, and what to do."""


class UsageError(MftoolsError, ValueError):
    """The flags or the recipe make no sense, whatever the data."""

    exit_code = 2


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about a mistyped word; empty if nothing is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
