"""The model folder. `docs/reference/model-folder.md` describes the format."""
