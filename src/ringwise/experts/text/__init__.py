"""Text and vector columns, turned into the scores of a linear model for any expert to use."""
