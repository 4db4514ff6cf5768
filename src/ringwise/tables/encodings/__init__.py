"""Encoding a `Table` as the numeric matrices that learners take."""
