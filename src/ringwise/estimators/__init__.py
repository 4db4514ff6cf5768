"""The public estimators that learn batch by batch: scikit-learn interfaces to a `Model`."""
