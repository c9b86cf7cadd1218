"""How steady the manifold paper's four measures are, across years and across the number of stocks."""

from typing import Any

import numpy as np

from mftools.evaluation.metrics import WHOLE, known, mean, standard_deviation
from mftools.tables import Metrics, Summary

IDEAL = {"pearson": 1.0, "alpha": 0.0, "beta": 1.0, "jensen_alpha": 0.0}


def stability(metrics: Metrics) -> Summary:
    """The manifold paper's mean distance from the ideal, and standard deviations across years and N."""
    yearly = metrics.take(metrics["period"] != WHOLE)
    rows: list[dict[str, Any]] = []
    for strategy, own in yearly.groups("strategy"):
        distance = {name: mean(np.abs(known(own[name]) - ideal)) for name, ideal in IDEAL.items()}
        rows.append({"measure": "mean_distance", "strategy": strategy, "period": WHOLE, **distance})
        spread = {name: standard_deviation(known(own[name])) for name in IDEAL}
        rows.append({"measure": "across_years", "strategy": strategy, "period": WHOLE, **spread})
    families = yearly.with_columns(
        strategy=yearly.column("strategy").map(lambda name: name.rstrip("0123456789"))
    )
    for family, members in families.groups("strategy"):
        for year, sizes in members.groups("period"):
            if len(sizes) > 1:
                spread = {name: standard_deviation(known(sizes[name])) for name in IDEAL}
                rows.append({"measure": "across_n", "strategy": family, "period": year, **spread})
    return Summary.from_rows(rows).sorted_by("measure", "strategy", "period")
