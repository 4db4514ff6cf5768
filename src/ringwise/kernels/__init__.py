"""Compiled loops on plain arrays. Each row's result is independent of the rows beside it."""
