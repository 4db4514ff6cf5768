"""Splitting a prediction into one effect per column, relative to typical recent rows."""
