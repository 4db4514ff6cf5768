"""The model folder. `docs/model-folder.md` describes the format."""
