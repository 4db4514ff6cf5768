"""The model folder: manifest, atomic commit and lock."""
