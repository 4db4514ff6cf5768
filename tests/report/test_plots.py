import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure
from samples import accounts, halves, learned
from sklearn.calibration import calibration_curve
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score

import ringwise
from ringwise import AdaptiveClassifier, InputError, ModularClassifier, report
from ringwise.cli.app import main
from ringwise.report import quality

NAMES = ["jan", "feb", "mar", "<apr>", "may"]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def model():
    """The fourth batch has its labels swapped, and the fifth brings a class."""
    model = ModularClassifier("linear", random_state=0)
    generator = np.random.default_rng(0)
    for name in NAMES:
        y = np.arange(60) % (3 if name == "may" else 2)
        X = generator.normal(10 * y[:, None], size=(60, 2))
        with warnings.catch_warnings(action="ignore"):
            model.partial_fit(
                X, np.array(["y", "z", "a"])[1 - y if name == "<apr>" else y], batch=name
            )
    return model


def test_history_shows_the_scores_and_rings_the_warning(model, ax):
    lines = {line.get_label(): line for line in report.plot_history(model, ax=ax).lines}
    np.testing.assert_array_equal(lines["accuracy"].get_ydata()[:4], [np.nan, 1, 1, 0])
    assert lines["warning"].get_xydata()[0].tolist() == [3, 0]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == NAMES


def test_class_shares_stack_to_one_with_the_late_class_on_top(model, ax):
    bands = [patch.get_data() for patch in report.plot_class_shares(model, ax=ax).patches]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["y", "z", "a"]
    np.testing.assert_allclose(bands[2].values - bands[2].baseline, [0, 0, 0, 0, 1 / 3])
    np.testing.assert_allclose(bands[2].values, 1)


def test_rare_classes_are_drawn_as_one(ax):
    y = np.repeat(np.arange(14), np.arange(14) + 2)
    model = ModularClassifier("forest").fit(y[:, None] % 5, y)
    report.plot_class_shares(model, ax=ax)
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert set(names) == {*map(str, range(5, 14)), "5 other classes"}
    top = ax.patches[-1].get_data()
    np.testing.assert_allclose(top.values - top.baseline, np.mean(y < 5))


def test_the_heat_map_shows_the_odd_batch(model, ax):
    grid = report.plot_expert_accuracy(model, ax=ax).collections[0].get_array()
    agree = np.equal.outer(np.arange(4) == 3, np.arange(4) == 3)
    np.testing.assert_array_equal(grid[:4, :4], agree)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == NAMES
    assert [round(frame.get_x()) for frame in ax.patches] == list(range(5))


def test_the_heat_map_of_a_lone_expert_has_a_height(ax):
    model = ModularClassifier("linear").fit([[0], [1], [5], [6]] * 6, list("aabb") * 6)
    corners = report.plot_expert_accuracy(model, ax=ax).collections[0].get_coordinates()
    assert np.ptp(corners, axis=(0, 1)).tolist() == [1, 1]


def test_the_curves_of_answers_are_scikit_learns(ax):
    said = np.random.default_rng(0).random(2_000)
    true = np.random.default_rng(1).random(2_000) < said**2
    for draw in (quality.draw_precision, quality.draw_calibration, quality.draw_gains):
        draw({"yes": (said, true, np.ones(2_000))}, ax)
    precise, calibrated, _, gains, _ = (line.get_xydata() for line in ax.lines)
    assert precise[:, 1].mean() == pytest.approx(average_precision_score(true, said), abs=0.005)
    shares, means = calibration_curve(true, said, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(calibrated.T, [means, shares])
    assert gains[20] == pytest.approx([0.1, true[np.argsort(-said)[:200]].sum() / true.sum()])


@pytest.mark.parametrize(("late_noise", "word"), [(0.1, "within"), (0.3, "beyond")])
def test_the_headline_tells_a_change_from_noise(tmp_path, late_noise, word):
    batches = {n: halves(200, n, noise=late_noise if n > 4 else 0.1) for n in range(8)}
    with warnings.catch_warnings(action="ignore"):
        model = learned(ModularClassifier("linear", random_state=0), batches)
    report.write_report(model, tmp_path / "a.html")
    assert f"{word} the noise" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_batch_that_waits_for_labels_is_left_out_of_the_heat_map(ax, tmp_path):
    model = AdaptiveClassifier("linear", id_column="id", random_state=0)
    for n in range(3):
        X, y = accounts(100, n)
        model.partial_fit(
            X.with_columns(id=np.arange(100) + 100 * n), [None] * 100 if n == 1 else y
        )
    report.plot_expert_accuracy(model, ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["1", "3"]
    report.write_report(model, tmp_path / "a.html")


def test_batch_weights_sum_to_one(model, ax):
    heights = [bar.get_height() for bar in report.plot_batch_weights(model, ax=ax).patches]
    assert sum(heights) == pytest.approx(1)
    assert np.argmax(heights) == 4  # it alone knows a third of the newest rows


def test_plots_and_reports_refuse_other_things(ax, tmp_path):
    with pytest.raises(InputError, match="Expected an AdaptiveClassifier"):
        report.plot_history("model", ax=ax)
    with pytest.raises(NotFittedError):
        report.plot_history(AdaptiveClassifier(), ax=ax)
    with pytest.raises(InputError, match="not of a str"):
        report.write_report("model", tmp_path / "a.html")


def test_the_command_reports_a_stored_model(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ringwise.save(model, "churn")
    assert main(["report", "churn"]) == 0
    html = (tmp_path / "churn-report.html").read_text(encoding="utf-8")
    assert "Batch &lt;apr&gt;: accuracy collapsed" in html
    assert "<apr>" not in html
    assert html.count('<figure class="plot">') == 6
    for text in ("ROC AUC, last 3 batches", "Gains", "Precision and recall", "Calibration"):
        assert text in html


def test_a_predict_only_copy_of_one_batch_gets_what_can_be_drawn(tmp_path):
    model = AdaptiveClassifier("linear").fit([[0], [1], [5], [6]], list("aabb"))
    ringwise.save(model, tmp_path / "copy", predict_only=True)
    assert main(["report", str(tmp_path / "copy"), "-o", str(tmp_path / "a.html")]) == 0
    html = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "can only predict" in html
    assert html.count('<figure class="plot">') == 2  # the classes and the columns


@pytest.mark.parametrize(
    ("output", "message"), [("sales.csv", "ends in .html"), ("nowhere/a.html", "no folder")]
)
def test_the_command_refuses_a_bad_output(tmp_path, monkeypatch, capsys, output, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text("precious")
    assert main(["report", "churn", "-o", output]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "sales.csv").read_text() == "precious"
