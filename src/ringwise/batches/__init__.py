"""The log of batches, its edits, and the cache of what is derived from it."""
