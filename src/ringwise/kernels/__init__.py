"""Numba-compiled loops over plain arrays. No row's prediction depends on the other rows."""
