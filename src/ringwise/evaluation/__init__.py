"""Backtests, repeated cross-validation, paired tests and diversity measures."""
