"""The batches that a model holds, their edits, and the cache of what is derived from them."""
