import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib as mpl
import pytest
from matplotlib.figure import Figure

from ringwise.experiments.claims import Claim
from ringwise.report.page import Page, percent
from ringwise.report.style import label, name_ticks

AWKWARD = ["<script>x</script>", r"$\frac$", "{{ 7 * 7 }}", '_a" id="&amp;', "一月", "يناير"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.tags[-1], data))


def draw(ax):
    lines = [ax.plot([0, at])[0] for at in range(len(AWKWARD))]
    ax.set_yticks(range(len(AWKWARD)), map(label, AWKWARD))
    ax.legend(lines, map(label, AWKWARD))


@pytest.fixture(scope="module")
def page():
    page = Page(AWKWARD[0], AWKWARD[2])
    page.table(["name", "share"], [[text, percent(0.5)] for text in AWKWARD], bold={(1, 1)})
    page.claims([Claim(AWKWARD[0], "does not hold", "nul\0")])
    page.chart(draw, AWKWARD[3], name="lines")
    page.panels({AWKWARD[1]: draw, "b": draw}, "two")
    return page


def test_users_text_stays_text_in_tables_plots_and_legends(page):
    parsed = Parsed(page.html())
    assert "script" not in parsed.tags
    for text in AWKWARD:
        assert parsed.texts.count(("bdi", text)) == 3  # the table, and two legends
        assert parsed.texts.count(("text", text)) >= 4  # wide, narrow, and two panels
    assert ("p", r"nul\x00") in parsed.texts
    assert ("aria-label", AWKWARD[3]) in parsed.attributes


def test_a_page_refers_to_nothing_but_its_own_distinct_ids(page):
    html = page.html()
    attributes = Parsed(html).attributes
    ids = [value for name, value in attributes if name == "id"]
    links = [value for name, value in attributes if name.endswith(("href", "src"))]
    links += re.findall(r"url\((.*?)\)", html)
    assert len(ids) == len(set(ids))
    assert links
    assert set(links) <= {f"#{name}" for name in ids}


def test_numbers_stand_to_the_right_and_missing_ones_are_dashes():
    page = Page("t")
    page.table(
        ["a", "b"], [["x", 1200], ["y", 0.126], ["z", float("nan")]], digits=2, bold={(0, 1)}
    )
    cells = re.findall(r'<td class="(.*?)"><bdi>(.*?)<', page.html())
    assert cells[1::2] == [("number bold", "1,200"), ("number", "0.13"), ("number", "-")]
    assert cells[0] == ("word", "x")


def test_named_plots_are_written_as_svg_files_with_their_legend(page, tmp_path):
    page.write_figures(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["lines.svg"]
    texts = [node.text for node in ElementTree.parse(tmp_path / "lines.svg").iter()]
    assert [texts.count(text) for text in AWKWARD] == [2] * len(AWKWARD)


def test_a_page_neither_reads_nor_changes_the_users_matplotlib_settings():
    def html():
        page = Page("t")
        page.chart(lambda ax: ax.plot([1, 2]), "c")
        return page.html()

    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        unusual = html()
        assert mpl.rcParams["font.size"] == 30
    assert unusual == html()


def test_labels_are_not_mathtext_on_the_users_own_axes():
    ax = Figure().subplots()
    name_ticks(ax, [r"$\frac$", "$5 to $9"])
    ax.figure.draw_without_rendering()  # as mathtext, the first would not parse
    assert ax.get_xticklabels()[1].get_text() == r"\$5 to \$9"


def test_many_names_are_thinned_but_the_newest_is_kept():
    ax = Figure().subplots()
    name_ticks(ax, [f"week {number}" for number in range(300)])
    shown = [tick.get_text() for tick in ax.get_xticklabels()]
    assert 10 < len(shown) < 30
    assert shown == [f"week {place}" for place in ax.get_xticks()]
    assert shown[-1] == "week 299"
