"""Classifiers that learn batch by batch, and the log of batches they are derived from."""
