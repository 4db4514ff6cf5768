"""A network with one hidden layer, and the DBNNE ensemble."""
