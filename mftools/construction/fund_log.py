"""The side tables of `optimize`, and its warnings."""

from typing import Any

import numpy as np

from mftools.construction.fund import Decision
from mftools.errors import DataError
from mftools.messages import log
from mftools.tables import Summary

Decisions = dict[tuple[str, np.datetime64], Decision]


def reviews_table(decisions: Decisions) -> Summary:
    rows = [{"strategy": name, "date": date} | each.figures for (name, date), each in decisions.items()]
    return Summary.from_rows(rows).sorted_by("strategy", "date")


def relaxed_table(decisions: Decisions) -> Summary:
    """A row for each limit that a review's holdings pass."""
    rows = [(*key, *breach) for key, decision in decisions.items() for breach in decision.breaches]
    types: dict[str, Any] = {"strategy": str, "date": "datetime64[D]", "limit": str, "name": str}
    types |= {"allowed": float, "actual": float}
    columns = {name: np.array([row[i] for row in rows], types[name]) for i, name in enumerate(types)}
    return Summary(columns | {"excess": np.abs(columns["actual"] - columns["allowed"])})


def warn_of_relaxed(relaxed: Summary, reviews: Summary) -> None:
    for strategy, of_strategy in relaxed.groups("strategy"):
        for limit, rows in of_strategy.groups("limit"):
            worst = int(rows["excess"].argmax())
            log.warning(
                "%s: --%s was relaxed at %d of %d reviews; most on %s%s, from %.4g to %.4g",
                strategy,
                limit.replace("_", "-"),
                len(np.unique(rows["date"])),
                np.count_nonzero(reviews["strategy"] == strategy),
                rows["date"][worst],
                f" for {rows['name'][worst]}" if rows["name"][worst] else "",
                rows["allowed"][worst],
                rows["actual"][worst],
            )
    if len(relaxed):
        log.info("--relaxed FILE lists every limit that was relaxed")


def check_scored(reviews: Summary) -> None:
    for strategy, rows in reviews.groups("strategy"):
        unscored = rows["date"][rows["scored"] == 0]
        if len(unscored) == len(rows):
            raise DataError(
                f"no stock that {strategy} may choose has a score at any review; "
                "check that the scores and the benchmark have the same symbols and dates"
            )
        if len(unscored):
            log.warning(
                "%s has no scores at %d reviews, first on %s, and only keeps to its limits there",
                *(strategy, len(unscored), unscored[0]),
            )
