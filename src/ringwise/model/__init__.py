"""The fitted model, and how a change is made: edit a draft of the log, derive, swap."""
