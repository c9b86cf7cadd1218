"""Where stages meet files: reading any table, and writing results whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from mftools.errors import DataError
from mftools.stages.formats import text_format, write_content
from mftools.stages.locks import draft_of, open_locked
from mftools.tables import Document, Table
from mftools.tables.parquet import MAGIC, as_kind, read_parquet

STANDARD_STREAM = Path("-")
_LARGEST_IN_MEMORY = 2**27  # bytes
_FIGURE_SUFFIXES = (".png", ".svg", ".pdf")

Kind = TypeVar("Kind", bound=Table)
Content = Table | str | bytes | None  # None removes the file


def _read_stream(stream: IO[bytes], kind: type[Kind], label: str) -> Kind:
    """Parquet is read from its end, so a pipe is taken in whole first: in memory or, if large, on disk."""
    content = stream.read(_LARGEST_IN_MEMORY)
    if not content:
        raise DataError(f"{label} is empty: the stage before failed, or no input file was given")
    if len(content) < _LARGEST_IN_MEMORY:
        return read_parquet(content, kind, label)
    with tempfile.TemporaryFile() as spool:
        spool.write(content)
        del content
        shutil.copyfileobj(stream, spool)
        spool.flush()
        return read_parquet(Path(f"/dev/fd/{spool.fileno()}"), kind, label)


def read_table(path: Path, kind: type[Kind]) -> Kind:
    """A Parquet table or, for small tables that people keep by hand, a CSV or spreadsheet."""
    if path == STANDARD_STREAM:
        return _read_stream(sys.stdin.buffer, kind, "standard input")
    if not path.exists():
        raise DataError(f"{path} does not exist")
    if path.is_dir():
        raise DataError(f"{path} is a folder, not a table; `mftools ingest` reads folders")
    if not path.is_file():
        with path.open("rb") as stream:
            return _read_stream(stream, kind, str(path))
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC or path.suffix.lower() == ".parquet":
            return read_parquet(path, kind, str(path))
    if text_format(path) == "json":
        raise DataError(f"{path} is JSON, which mftools writes but does not read; give it as Parquet or CSV")
    from mftools.ingestion.plain import read_plain

    return as_kind(read_plain(path, kind), kind, str(path))


def read_disposable(path: Path, kind: type[Kind]) -> Kind:
    """For a stage that is run alone. A recipe's stages share what they read."""
    table = read_table(path, kind)
    table.disposable = True
    return table


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is complete and on disk."""
    if path.exists() and not path.is_file():  # a device or pipe must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = draft_of(path)
    with open_locked(draft) as file:
        try:
            file.truncate()
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        except BaseException:
            draft.unlink()
            raise
        draft.replace(path)


def files_of(result: Any, path: Path) -> dict[Path, Content]:
    """The files that a result becomes when it is sent to `path`."""
    if isinstance(result, Document):
        folder = path.with_name(f"{path.stem}_figures")
        outdated: dict[Path, Content] = {
            file: None for file in folder.glob("[0-9][0-9]_*") if file.suffix in _FIGURE_SUFFIXES
        }
        return outdated | {path: result.text} | {folder / name: data for name, data in result.files.items()}
    if isinstance(result, Mapping):
        if path.suffix and not path.is_dir():
            return {path: next(iter(result.values()))}
        return {path / f"{name}.parquet": table for name, table in result.items()}
    return {path: result}


def write_files(contents: Mapping[Path, Content]) -> None:
    """No file is replaced, or removed, until all have been written."""
    with ExitStack() as drafts:
        for path in sorted(contents, key=Path.resolve):  # in one order, so that two runs cannot deadlock
            if (content := contents[path]) is None:
                continue
            try:
                file = drafts.enter_context(replacing(path))
                write_content(content, path, file)
                file.flush()
            except OSError as error:
                raise DataError(f"cannot write {path}: {error.strerror or error}") from error
    for path, content in contents.items():
        if content is None:
            path.unlink(missing_ok=True)
