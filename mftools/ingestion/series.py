"""The tables other than prices: levels, members, statements, macro, forecasts and what users keep by hand."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mftools.errors import DataError, some
from mftools.ingestion import layouts
from mftools.ingestion.fields import Fields, Format, Names, read_fields
from mftools.ingestion.guessing import guessed
from mftools.ingestion.sheets import split_unit
from mftools.messages import log
from mftools.tables import (
    Delistings,
    Exposure,
    Forecasts,
    Levels,
    Macro,
    Members,
    Positions,
    Statements,
    Table,
    Text,
)
from mftools.tables.columns import sortable
from mftools.tables.parquet import as_kind
from mftools.tables.symbols import canonical

Kind = TypeVar("Kind", bound=Table)
Columns = dict[str, Any]


def _gathered(files: Sequence[Any], names: Names, form: Format, read: Callable[[Fields], Columns]) -> Table:
    pieces, labels = [], []
    for fields in read_fields(files, names, form):
        pieces.append(Table(read(fields)))
        labels.append(fields.sheet.label)
    return Table.concat(pieces).with_meta(label=some(labels, 2))


def _finished(table: Table, kind: type[Kind], repeats_count: bool = False) -> Kind:
    """Checked and described. Rows that are the same in every column become one, unless `repeats_count`."""
    label = table.meta["label"]
    if len(table) and not repeats_count:
        table = table.sorted_by(*table.columns)
        keys = [sortable(table.column(name)) for name in table.columns]
        same = np.all([(k[1:] == k[:-1]) | ((k[1:] != k[1:]) & (k[:-1] != k[:-1])) for k in keys], axis=0)
        if same.any():
            log.info("dropped %s repeated rows", f"{same.sum():,}")
            table = table.take(np.append(True, ~same))
    result = as_kind(kind(table.columns), kind, label)
    facts = [f"{len(result):,} rows of {kind.kind}"]
    for name in ("symbol", "strategy", "series"):
        if name in result:
            distinct = np.unique(result[name])
            facts.append(f"{len(distinct):,} symbols" if name == "symbol" else some(distinct, 3))
    if len(result) and kind.dates[0] in result:
        facts.append(f"{result[kind.dates[0]].min()} to {result[kind.dates[0]].max()}")
    log.info("read %s", ", ".join(facts))
    return result


def _plain(fields: Fields, filled: Sequence[str], optional: Sequence[str] = ()) -> Columns:
    fields.require(*filled)
    return {name: fields.key(name) for name in filled} | {n: fields.read(n) for n in optional if n in fields}


def _reported(fields: Fields, owner: str) -> Columns:
    """The key of a figure that is announced after its period."""
    columns = _plain(fields, (owner, "period_end", "announced"))
    # PMI and flash estimates come out in the last days of their period; statements never do.
    earliest = columns["period_end"] - (0 if owner == "symbol" else 15)
    problem = "announced is {}, before the period's end; it must be the day the figure became public"
    fields.refuse(columns["announced"] < earliest, problem, columns["announced"])
    return columns


def _index_symbol(written: str, chinese: bool) -> str:
    """An index's exchange is not that of the stock with the same code: 000001 is the SSE Composite."""
    if match := re.fullmatch(r"'?(\d{6}|[1-9]\d{0,2})" if chinese else r"'(\d{6})", written):
        code = match[1].zfill(6)
        return f"{code}.{ {'399': 'SZ', '899': 'BJ'}.get(code[:3], 'SH') }"
    return canonical(written)


def level_columns(fields: Fields, symbol: str | None, total_return: bool) -> Columns:
    fields.require("date")
    if (
        "level" in fields
        or "strategy" in fields
        or not fields.others
        or fields.sheet.names[fields.others[0]].lower() in layouts.PRICES
    ):
        columns = _plain(fields, ("date",), ("level", "returns"))
        fields.require("level")
        fields.refuse(columns["level"] <= 0, "the level is {}; it must be positive", columns["level"])
        if "strategy" in fields:
            columns["strategy"] = fields.key("strategy")
        else:
            name = symbol or fields.symbol_in_name() or fields.sheet.stem or fields.only_symbol(None)
            columns["strategy"] = Text(np.zeros(len(fields.sheet), np.int32), np.array([name]))
    else:
        columns = dict(zip(("date", "strategy", "level"), fields.stacked(fields.others), strict=True))
    columns["strategy"] = columns["strategy"].map(lambda name: _index_symbol(name, fields.vendor.chinese))
    if total_return or "returns" not in columns:
        columns["returns"] = Text.of(["total" if total_return else "price"])[
            np.zeros(len(columns["date"]), int)
        ]
    return {name: columns[name] for name in ("strategy", "date", "level", "returns")}


def ingest_levels(
    *files: Path, symbol: str | None = None, total_return: bool = False, form: Format = Format()
) -> Levels:
    """Read index levels: symbol, date and close, or a column of levels for each index.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.
        symbol: The index, for files that have no column for it. Default: the file's name.
        total_return: The levels reinvest dividends. Otherwise they are a price index's.

    Example:
        mftools ingest levels data_samples/indexes.parquet --out indexes.parquet
    """
    names = layouts.LEVELS | {"symbol": ""}
    table = _gathered(
        files, names, form, lambda fields: level_columns(_symbol_as_strategy(fields), symbol, total_return)
    )
    if (empty := np.isnan(table["level"])).any():
        log.info("dropped %s rows with no level", f"{empty.sum():,}")
    return _finished(table.take(~empty), Levels)


def _symbol_as_strategy(fields: Fields) -> Fields:
    if "symbol" in fields:
        fields.positions["strategy"] = fields.positions.pop("symbol")
    return fields


def _spells(snapshots: Table) -> Table:
    """Lists of members on several dates, as spells. Each list holds until the next."""
    dates, days = np.unique(snapshots["date"], return_inverse=True)
    symbols = snapshots.column("symbol")
    member = np.zeros((len(symbols.labels), len(dates) + 2), np.int8)
    member[symbols.codes, days + 1] = 1
    stocks, starts = np.nonzero(np.diff(member) == 1)
    ends = np.append(dates, np.datetime64("NaT", "D"))[np.nonzero(np.diff(member) == -1)[1]]
    return Table({"symbol": symbols.labels[stocks], "start": dates[starts], "end": ends}, snapshots.meta)


def ingest_members(*files: Path, form: Format = Format()) -> Members:
    """Read an index's members: symbol, start and end; or symbol and date, a full list for each date.

    A stock is a member from start up to but not on end. An empty end means that it still is.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        mftools ingest members data_samples/members.parquet --out members.parquet
    """

    def read(fields: Fields) -> Columns:
        if "date" in fields and "start" not in fields and "end" not in fields:
            return _plain(fields, ("symbol", "date"))
        if "end" not in fields and fields.others:
            ignored = some(fields.sheet.names[position] for position in fields.others)
            log.warning(
                "%s has no end column, so no member ever leaves; %s is unused", fields.sheet.label, ignored
            )
        columns = _plain(fields, ("symbol", "start"), ("end",))
        return {"end": np.full(len(fields.sheet), "NaT", "datetime64[D]")} | columns

    table = _gathered(files, layouts.MEMBERS, form, read)
    if "date" in table and "start" in table:
        raise DataError("some files have start and end, and others a list for each date; ingest one sort")
    table = _spells(table) if "date" in table else table
    return _finished(Table({n: table.column(n) for n in ("symbol", "start", "end")}, table.meta), Members)


def ingest_statements(*files: Path, form: Format = Format()) -> Statements:
    """Read financial statements: symbol, period_end, announced, and a column for each item.

    Flows are year-to-date. A restatement is another row for the same period, announced later.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        mftools ingest statements data_samples/statements.parquet --out statements.parquet
    """

    def read(fields: Fields) -> Columns:
        columns = _reported(fields, "symbol")
        columns |= {name: fields.read(name) for name in fields.positions if name not in columns}
        for position in fields.others:
            column = guessed(fields, position)
            if isinstance(column, np.ndarray) and column.dtype.kind in "fi":
                columns.setdefault(split_unit(fields.sheet.names[position])[0], column.astype(np.float64))
        if len(columns) == len(Statements.key):
            fields.require("revenue", "net_profit", "equity")
        return columns

    return _finished(_gathered(files, layouts.STATEMENTS, form, read), Statements)


def ingest_macro(*files: Path, form: Format = Format()) -> Macro:
    """Read macroeconomic series: series, period_end, announced and value.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        mftools ingest macro data_samples/macro.parquet --out macro.parquet
    """

    def read(fields: Fields) -> Columns:
        fields.require("value")
        return _reported(fields, "series") | {"value": fields.read("value")}

    table = _gathered(files, layouts.MACRO, form, read)
    if (empty := np.isnan(table["value"])).any():
        log.info("dropped %s rows with no value", f"{empty.sum():,}")
    return _finished(table.take(~empty), Macro)


def ingest_forecasts(*files: Path, form: Format = Format()) -> Forecasts:
    """Read analysts' forecasts: symbol, announced, fiscal_year, and any of eps, target_price and rating.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        mftools ingest forecasts data_samples/forecasts.parquet --out forecasts.parquet
    """

    def read(fields: Fields) -> Columns:
        columns = _plain(fields, Forecasts.key, Forecasts.numbers)
        if len(columns) == len(Forecasts.key):
            fields.require(*Forecasts.numbers)
        years = columns["fiscal_year"]
        fields.refuse(
            (years % 1 != 0) | (years < 1900) | (years > 2200), "fiscal_year is {}, not a year", years
        )
        return columns | {"fiscal_year": years.astype(np.int64)}

    return _finished(_gathered(files, layouts.FORECASTS, form, read), Forecasts, repeats_count=True)


def ingest_delistings(*files: Path, form: Format = Format()) -> Delistings:
    """Read the stocks that will not return: symbol and last_trading_day.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        mftools ingest delistings data_samples/delistings.parquet --out delistings.parquet
    """
    table = _gathered(
        files, layouts.DELISTINGS, form, lambda fields: _plain(fields, tuple(layouts.DELISTINGS))
    )
    return _finished(table, Delistings)


def ingest_exposure(*files: Path, form: Format = Format()) -> Exposure:
    """Read a timing signal: date, and exposure, the share of the account to hold in stocks (0.5 or 50%).

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        printf 'date,exposure\\n2017-01-03,50%%\\n' | mftools ingest exposure - --out exposure.parquet
    """
    table = _gathered(files, layouts.EXPOSURE, form, lambda fields: _plain(fields, tuple(layouts.EXPOSURE)))
    return _finished(table, Exposure)


def ingest_positions(*files: Path, form: Format = Format()) -> Positions:
    """Read a broker's positions: symbol and shares, under English or Chinese names.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        printf 'symbol,shares\\n600000.SH,1200\\n' | mftools ingest positions - --out positions.parquet
    """
    table = _gathered(files, layouts.POSITIONS, form, lambda fields: _plain(fields, tuple(layouts.POSITIONS)))
    return _finished(table, Positions, repeats_count=True)
