"""Views of a fitted model. None of them changes it."""
