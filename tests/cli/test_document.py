"""The model document, from the command line and from Python, and the opening of the report."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance

import ringwise
from ringwise import AdaptiveClassifier, RingwiseWarning
from ringwise.inspection.validation.tables import spelled_difference
from ringwise.metrics.classification import CLASSIFICATION_METRICS
from ringwise.metrics.intervals import Interval
from ringwise.report import write_document

SECTIONS = [
    "The model",
    "Data and columns",
    "Out-of-time scores by batch",
    "Scores on the validation rows",
    "Deciles and calibration",
    "Effect of each main column",
    "Segments",
    "Stability",
    "Comparison with the champion",
    "Journal of changes",
    "Method and limits",
]


class Written:
    """The parts of a page, as plain text."""

    def __init__(self, path):
        self.html = Path(path).read_text("utf-8")
        self.text = self._plain(re.sub(r"<style.*?</style>", "", self.html, flags=re.S))

    @staticmethod
    def _plain(html):
        return unescape(" ".join(re.sub(r"<[^>]*>", " ", html).split()))

    def each(self, tag, kind="", within=None):
        start = f'<{tag} class="{kind}"' if kind else rf"<{tag}\b"
        found = re.findall(rf"{start}[^>]*>(.*?)</{tag}>", within or self.html, re.S)
        return list(map(self._plain, found))

    def table(self, first):
        """Return the rows of the first table whose first column has the title `first`."""
        tables = re.findall(r"<table>.*?</table>", self.html, re.S)
        table = next(each for each in tables if self.each("th", within=each)[0] == first)
        return [self.each("td", within=row) for row in table.split("<tr>")[2:]]


def policies(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    level, years = rng.integers(0, 10, n_rows), rng.uniform(0.2, 1, n_rows).round(2)
    claims = rng.poisson(years * 0.1 * (1 + level))
    return pl.DataFrame(
        {
            "policy": [f"P{seed}-{row}" for row in range(n_rows)],
            "level": level,
            "years": years,
            "fuel": rng.choice(["diesel", "petrol"], n_rows),
            "claims": claims,
            "claimed": np.where(claims > 0, "yes", "no"),
        }
    )


@pytest.fixture
def new(shell):
    """Write jan.csv, feb.csv and new.csv. Only the last has the columns sex and tariff."""
    policies(1).write_csv("jan.csv")
    policies(2).write_csv("feb.csv")
    sexes = pl.Series(["f", "m"] * 195 + [None] * 10)
    rows = policies(3).with_columns(sex=sexes, tariff=pl.col("years") / 2)
    rows.write_csv("new.csv")
    return rows


def test_the_document_of_a_model_with_an_exposure(shell, new):
    how = "--task regression --id policy --drop claimed --exposure years --increasing level"
    shell(f"learn m jan.csv feb.csv --target claims {how} --seed 7")
    result = shell("report m --on new.csv --by sex --against-column tariff")
    page, model = Written("m-document.html"), ringwise.load("m")
    assert (page.each("h2"), page.each("p", "warning"), result.err) == (SECTIONS, [], "")
    assert f"Fingerprint {model.fingerprint_} Seed 7" in page.text
    assert "Raising 'level' never lowers the prediction." in page.text
    uses = {name: use for name, use, _ in page.table("Column")}
    assert (uses["level"], uses["years"]) == ("number, increasing", "the exposure")
    assert uses["claimed"].startswith("left out")

    (lead,) = page.each("p", "lead")
    assert "highest predicted rates" in lead
    assert f"is {new['claims'].sum() / model.predict(new).sum():.1%} of the predicted" in lead
    deciles = page.table("Decile")
    assert (sum(int(row[1]) for row in deciles), deciles[-1][-1]) == (400, "100.0%")
    women, lines = new.filter(sex="f"), page.table("sex")
    assert [row[:2] for row in lines] == [["f", "195"], ["m", "195"], ["(blank) *", "10"]]
    assert lines[0][3].startswith(f"{women['claims'].sum() / women['years'].sum():.3f} ")
    deviances = {row[0]: row[1:3] for row in page.table("")}["Poisson deviance"]
    both = model.predict(new), new["tariff"]
    assert deviances == [f"{mean_poisson_deviance(new['claims'], each):.3f}" for each in both]
    assert [row[1:4] for row in page.table("Time (UTC)")] == [
        ["learn", name, "400"] for name in ("jan", "feb")
    ]
    assert "level (increasing)" in page.each("text")
    assert not re.search(r"P\d-\d", page.text)

    shell("report m")
    report = Written("m-report.html")
    assert "rate times exposure" in report.each("p", "lead")[0]
    assert "Poisson deviance, last batch" in report.each("dt")


def test_the_document_warns_first_if_the_rows_were_learned(shell, new):
    shell("learn m jan.csv feb.csv --target claimed --id policy --drop claims --expert linear")
    result = shell("report m --on jan.csv feb.csv -o own.html")
    page = Written("own.html")
    warnings = page.each("p", "warning")
    assert [each.split(",")[0][-7:] for each in warnings] == ["jan.csv", "feb.csv"]
    assert all("has already learned" in each and each in result.err for each in warnings)
    assert page.text.index(warnings[-1]) < page.text.index("The top 10%")
    assert "pass --by." in page.text
    assert "pass --against." in page.text
    assert "--on FILE" in shell.refused("report m --by fuel")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_users_text_stays_text_in_the_document(tmp_path, n_classes):
    odd = ["<script>a</script>", r"$\frac$", '"><img src=x>', "{{ 7 * 7 }}</style></svg>"]
    rng = np.random.default_rng(0)
    X = pl.DataFrame({odd[0]: rng.choice(odd, 300), odd[1]: rng.normal(size=300)})
    y = pl.Series(odd[3], rng.choice(odd[:n_classes], 300))
    model = AdaptiveClassifier("linear", random_state=0)
    model.fit(X[:200], y[:200], batches=np.repeat(odd[2:], 100))
    write_document(model, X[200:], y[200:], tmp_path / "d.html", by=odd[:2], against=model)
    page = Written(tmp_path / "d.html")
    assert not re.search("<script|<img", page.html)
    assert page.html.count("<svg") == page.html.count("</svg>")
    assert {row[0].removesuffix(" *") for row in page.table(odd[0])} == set(odd)
    assert set(odd) <= set(page.each("text"))
    assert f"Target {odd[3]} Task" in page.text


def test_the_document_warns_of_settings_that_were_not_applied(tmp_path):
    rows, path = policies(0), tmp_path / "d.html"
    X, y = rows["level", "years"], rows["claimed"]
    model = AdaptiveClassifier("boosted", random_state=0).fit(X[:200], y[:200])
    model.set_params(monotonic_cst={"level": 1})
    with pytest.warns(RingwiseWarning, match="trained with other settings"):
        write_document(model, X[200:], y[200:], path)
    assert "trained with other settings" in Written(path).text
    model.rebuild()
    write_document(model, X[200:], y[200:], path)
    assert "trained with other settings" not in Written(path).text


def test_score_advises_a_rule_if_a_rare_class_is_never_flagged(shell):
    for seed in range(2):
        rare = np.where(np.arange(400) % 10, "no", "yes")
        policies(seed)["level", "fuel"].with_columns(y=rare).write_csv(f"{seed}.csv")
    shell("learn m 0.csv --target y --expert linear --seed 0")
    assert "pass --threshold or --top" in shell("score m 1.csv --by fuel").out
    assert "flags few rows" not in shell("score m 1.csv --by fuel --top 40").out


def test_the_printed_ends_of_a_difference_show_whether_it_excludes_zero():
    def ends(name, *gap):
        return spelled_difference(CLASSIFICATION_METRICS[name], Interval(*gap)).ends

    assert ends("roc_auc", -0.008, -0.016, -0.0002) == "-0.0160 to -0.0002"
    assert ends("accuracy", 0.5, -0.193, 1.193) == "-19.3 to +100.0"
