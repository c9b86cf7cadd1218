"""Everything from holdings on: weights, indexes, backtests and their evaluation."""
