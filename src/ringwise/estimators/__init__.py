"""The public estimators that learn batch by batch, and what they share."""
