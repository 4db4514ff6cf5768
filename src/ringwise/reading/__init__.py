"""Turning files and frames into batches, by the rules that a `Schema` holds."""
