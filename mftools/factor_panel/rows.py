"""A panel's columns other than its factors: keys, labels and facts."""

from typing import Any

import numpy as np

from mftools.arrays import Bools, Ints
from mftools.factor_panel.labels import labels
from mftools.factor_panel.sources import Sources
from mftools.markets.industries import industry_on
from mftools.markets.rules import stock_facts
from mftools.tables import Industries, Market, Panel, Text

_MANY_REVIEWS = 200  # past this, reading the names whole is quicker than reading each review's


def _facts(market: Market, industries: Industries | None, day: int, stocks: Ints) -> dict[str, Any]:
    """What screens, neutralising and the optimiser need to know of each stock at a review."""
    facts = {"traded": market.traded(day, stocks)} | stock_facts(market, day, stocks)
    if "shares" in market:
        facts["market_cap"] = market.stated_caps(day, stocks)
    if industries is not None:
        facts["industry"] = industry_on(industries, market.days[day], market.symbols[stocks])
    return facts


def panel_rows(sources: Sources, reviews: Ints, kept: Bools, spans: Ints) -> Panel:
    """A row for each of reviews by stocks that is `kept`. `spans` are those of `label_spans`."""
    market, pieces = sources.universe.market.uncached(), []
    if len(reviews) > _MANY_REVIEWS and "name" in market:
        market.columns = market.columns | {"name": market.column("name")}
    for day, has_row, span in zip(reviews.tolist(), kept, spans, strict=True):
        stocks = np.flatnonzero(has_row)
        columns = {"date": market.days[day], "symbol": Text(stocks.astype(np.int32), market.symbols)}
        columns |= labels(sources.universe, day, span, stocks)
        pieces.append(Panel(columns | _facts(market, sources.industries, day, stocks)))
    return Panel.concat(pieces)
