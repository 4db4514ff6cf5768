"""The section of a model's report that lists the strongest words of its text columns."""

from ringwise.inspection.words import strongest_words
from ringwise.model.model import Model
from ringwise.report.page import Page
from ringwise.tables.cells import as_text

_WORDS = 10


def add_words(page: Page, model: Model) -> None:
    """Add a table for each text column, with a line for each class or for each direction."""
    for position, column in enumerate(model.schema.features):
        if column.kind != "text":
            continue
        page.heading(f"The strongest words in {column.name}")
        by_output = strongest_words(model, position, _WORDS)
        if not any(raising or lowering for raising, lowering in by_output):
            page.text("No common word of this column changes the predictions.")
            continue
        page.text("Each common word of the recent batches was tried as the whole text of a row.")
        if len(model.classes):
            title, names = "Class", list(map(as_text, model.classes.tolist()))
            lists = [raising for raising, _ in by_output]
        else:
            title, names, lists = "Prediction", ["Higher", "Lower"], list(by_output[0])
        lines = [[name, ", ".join(words)] for name, words in zip(names, lists, strict=True)]
        page.table([title, "Words, the strongest first"], lines)
