"""The tables that stages exchange. They are NumPy columns, because pandas is slow to import."""

from mftools.tables.columns import Column, Ragged, Text
from mftools.tables.kinds import (
    Cloud,
    Delistings,
    Draws,
    Exposure,
    Forecasts,
    Holdings,
    InformationCoefficients,
    Levels,
    Macro,
    Members,
    Metrics,
    Model,
    Panel,
    Positions,
    Statements,
    Summary,
    Tuning,
)
from mftools.tables.market import Market
from mftools.tables.table import Document, Table

__all__ = [
    "Cloud",
    "Column",
    "Delistings",
    "Document",
    "Draws",
    "Exposure",
    "Forecasts",
    "Holdings",
    "InformationCoefficients",
    "Levels",
    "Macro",
    "Market",
    "Members",
    "Metrics",
    "Model",
    "Panel",
    "Positions",
    "Ragged",
    "Statements",
    "Summary",
    "Table",
    "Text",
    "Tuning",
]
