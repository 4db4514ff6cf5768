"""The one-layer network and the DBNNE ensemble."""
