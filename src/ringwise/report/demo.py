"""The demo's report, to which each step of the demo adds a section."""

from functools import partial

import polars as pl
from matplotlib.axes import Axes

from ringwise.estimators.base import model_of
from ringwise.estimators.base_classifier import IncrementalClassifier
from ringwise.experiments.demo import BAD_MONTH, ID, POSITIVE, TARGET, spoilt
from ringwise.inspection import checking
from ringwise.inspection.decisions import recent_predictions
from ringwise.inspection.reasons import ranked_columns
from ringwise.metrics.base import weights_of
from ringwise.report import model as sections
from ringwise.report import plots, quality
from ringwise.report.page import Figures, Page, capital, percent

RECALL = 0.8


class Story:
    """Builds the page. Call the methods in order. `new` has labelled rows that are not learned."""

    def __init__(self, new: pl.DataFrame) -> None:
        self._new, self._y = new, new[TARGET].to_numpy()
        self.page = Page(
            "Who will cancel?",
            "A file of a phone company's customers arrives each month, and "
            f"{(self._y == POSITIVE).mean():.0%} of the newest cancel. The data is generated.",
        )

    def arrived(self, model: IncrementalClassifier) -> None:
        """Show the model that has just learned the bad month."""
        self._misled = self._figures(model)
        self.page.heading("1. A month with incomplete outcomes gets a warning")
        self.page.text(
            f"{BAD_MONTH} was exported before its cancellations were entered. Its accuracy is "
            "the highest of all months, because nobody seems to cancel. Ringwise warns that its "
            "share of cancellations is far below the expected one."
        )
        sections.add_warnings(self.page, model)
        sections.add_history(self.page, model)

    def forgot(self, model: IncrementalClassifier) -> None:
        """Show the model just after the bad month was taken out."""
        self.page.heading("2. That month is removed from the model")
        self.page.code(f"ringwise forget model {BAD_MONTH}")
        self.page.table(
            ["The model", "ROC AUC", "Predicted to cancel"],
            [["with the bad month", *self._misled], ["without it", *self._figures(model)]],
            f"On the {len(self._y):,} rows of new.csv, of which "
            f"{(self._y == POSITIVE).mean():.1%} cancel. No prediction now depends on that month.",
        )

    def _figures(self, model: IncrementalClassifier) -> tuple[float | None, Figures]:
        expected = model.predict_proba(self._new)[:, 1].mean()
        return model.evaluate(self._new, self._y)["roc_auc"], percent(expected)

    def decided(self, model: IncrementalClassifier) -> str:
        """Show how the final model ranks. Return a sentence on how its decision turned out."""
        page, recent = self.page, recent_predictions(model_of(model))
        flagged, true = model.decide(self._new, recall=RECALL) == POSITIVE, self._y == POSITIVE
        outcome = (
            f"In new.csv it flagged {flagged.mean():.1%} of rows, with precision "
            f"{true[flagged].mean():.1%} and recall {flagged[true].mean():.1%}."
        )
        page.heading("3. Customers are ranked, and a threshold is chosen")
        scored = {POSITIVE: (*recent.of_class(POSITIVE), weights_of(recent))}
        page.panels(
            {
                "Cancellations found, by rows flagged": partial(quality.draw_gains, scored),
                "The most important columns": partial(_draw_columns, model),
            },
            [
                f"{quality.GAINS} The rows are from recent months, before they were learned.",
                "A longer bar means that the predictions change more when that column is shuffled.",
            ],
            name="overview",
        )
        page.code(f"ringwise predict model new.csv --recall {RECALL}")
        page.text(f"{model.choose_threshold(recall=RECALL).sentence()} {outcome}")
        return outcome

    def explained(self, model: IncrementalClassifier) -> tuple[str, list[str], list[list[str]]]:
        """Return a sentence, a header and rows that give the reasons for one prediction."""
        chances = model.predict_proba(self._new)[:, 1]
        row = int(chances.argmax())
        lines = model.reasons(self._new[row], 4)
        sentence = (
            f"Customer {self._new[ID][row]} is the likeliest to cancel: {chances[row]:.0%}, "
            f"against {lines['base'][0]:.0%} for a typical one."
        )
        header = ["column", "value", "effect"]
        rows = [
            [column, value or "(blank)", Figures(f"{100 * effect:+.0f} points")]
            for column, value, effect in lines[header].rows()
        ]
        self.page.heading("4. Each prediction comes with reasons")
        self.page.text(sentence)
        self.page.table(
            list(map(capital, header)),
            rows,
            "An effect is how far that value moved the probability, in percentage points. A name "
            "with a comma is a lag feature, which is computed from the customer's earlier months.",
        )
        return sentence, header, rows

    def checked(self, model: IncrementalClassifier) -> None:
        """Show what a check makes of a faulty file."""
        self.page.heading("5. A faulty file is caught without labels")
        self.page.code("ringwise check model faulty.csv -o check.html")
        for sentence in checking.verdict(model.check(spoilt(self._new))):
            self.page.warning(sentence)


def _draw_columns(model: IncrementalClassifier, ax: Axes) -> None:
    plots.draw_columns(ranked_columns(model_of(model)), (), ax)
