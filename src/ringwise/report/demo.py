"""The demo's report, written as its story unfolds."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from ringwise.estimators.base import IncrementalEstimator
from ringwise.experiments.demo import BAD_MONTH, LATE_MONTH, TARGET
from ringwise.report import model as sections
from ringwise.report import plots
from ringwise.report.page import Page, percent
from ringwise.report.style import ALARM, GREY, INK, span


class Story:
    """Call `arrived`, then `forgot`, then `explained`. `new` holds labelled rows of no batch."""

    def __init__(self, new: pl.DataFrame) -> None:
        self._X, self._y = new.drop(TARGET), new[TARGET].to_numpy()
        self.page = Page(
            "A year of handwritten digits",
            "A file of labelled digits arrives each month. Two new classes turn up, and one month "
            "is mislabelled. The data is Alpaydin and Kaynak's, as scikit-learn ships it.",
        )

    def arrived(self, model: IncrementalEstimator) -> None:
        """Show the model that has just learned the bad month."""
        page, accuracy = self.page, dict(model.history_.select("batch", "accuracy").rows())
        self._poisoned = model.score(self._X, self._y)
        page.heading("1. Months arrive, and new classes with them")
        page.text(
            f"Eights and nines first appear in {LATE_MONTH}. Nobody declared them. The model got "
            f"{accuracy[LATE_MONTH]:.0%} of that month right, and then learned them."
        )
        sections.add_classes(page, model)
        page.heading("2. A bad month is flagged")
        page.text(
            f"Every label in {BAD_MONTH} is off by one. Each month is scored before it is learned, "
            f"and this one scored {accuracy[BAD_MONTH]:.0%}."
        )
        sections.add_warnings(page, model)
        grid = plots.ExpertGrid.measure(model)
        page.panels(
            {
                "Accuracy before learning a month": partial(_draw_year, model),
                "Each expert's accuracy, %": grid.draw,
            },
            "A frame marks the months that an expert learned. The bad month's expert agrees with "
            "no other month, and no other expert agrees with that month.",
            height=3.2,
            name="overview",
        )

    def forgot(self, model: IncrementalEstimator) -> None:
        """Show the model just after the bad month was taken out."""
        self.page.heading("3. It is forgotten")
        self.page.code(f"ringwise forget model {BAD_MONTH}")
        self.page.text(
            "Wrong labels and a real change look the same on arrival, so the model learns the "
            "month, warns, and leaves the decision to you. After forget, no prediction depends on "
            f"what that month held. On {len(self._y)} new rows:"
        )
        self.page.facts(
            {
                "Accuracy with the bad month": percent(self._poisoned),
                "Once it is forgotten": percent(model.score(self._X, self._y)),
            }
        )

    def explained(self, model: IncrementalEstimator) -> tuple[str, list[str], list[list[str]]]:
        """Show the final model. Return a sentence, a header and rows that explain one answer."""
        page, proba = self.page, model.predict_proba(self._X)
        page.heading("4. The year goes on")
        sections.add_history(page, model)
        sections.add_weights(page, model)
        eights = np.flatnonzero(self._y == "eight")
        row = int(eights[np.argsort(proba[eights].max(axis=1))[len(eights) // 2]])
        sentence = (
            f"Row {row + 1} of new.csv is a typical eight. The model answers "
            f"{model.classes_[proba[row].argmax()]}, with probability {proba[row].max():.2f}."
        )
        lines = model.explain(self._X[row])
        header = ["expert's months", "weight", "answer", "local accuracy"]
        rows = [
            [span(batches), percent(weight), answer, percent(local, 0)]
            for batches, weight, answer, local in lines.drop("row", "reason").rows()
        ]
        page.heading("5. A row is explained")
        page.text(sentence)
        page.table(header, rows, "Local accuracy is an expert's record on similar rows.")
        return sentence, header, rows


def _draw_year(model: IncrementalEstimator, ax: Axes) -> None:
    plots.plot_history(model, ax=ax)
    for month, text, colour, offset in (
        (LATE_MONTH, "two new classes\nappear", INK, (0, -42)),
        (BAD_MONTH, "wrong labels:\nflagged", ALARM, (-62, 16)),
    ):
        position = model.batches_.index(month)
        ax.annotate(
            text,
            (position, model.history_["accuracy"][position]),
            offset,
            textcoords="offset points",
            color=colour,
            ha="center",
            arrowprops={"arrowstyle": "-", "color": GREY, "shrinkB": 7},
        )
