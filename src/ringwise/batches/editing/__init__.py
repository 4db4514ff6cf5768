"""The batches as they were given, and the edits from which a new log follows."""
