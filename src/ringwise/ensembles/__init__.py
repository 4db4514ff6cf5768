"""From a log of batches to weighted experts."""
