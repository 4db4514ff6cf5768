"""Lag features: what earlier batches say about the entity that a row belongs to."""
