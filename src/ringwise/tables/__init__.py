"""Tables in memory: the column model, targets, and encodings for learners."""
