"""The model document: one page with everything that a model validator files."""
