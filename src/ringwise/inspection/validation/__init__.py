"""Scoring a model on labelled rows as a validator does: by segment, and against a champion."""
