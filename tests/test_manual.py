"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys

import pytest
from manual import BLOCK, PAGES, ROOT, make_demo, run_page

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def page_name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return make_demo(tmp_path_factory.mktemp("demo"))


def with_output(text):
    """List the commands and statements that are followed by output."""
    blocks = "\n".join(f"{block}```" for _, block in BLOCK.findall(text))
    return re.findall(r"^(?:\$|>>>|\.\.\.) (.*[^\\\n])\n(?!\$ |>>> |\.\.\.|```)", blocks, re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=page_name
)
def test_the_examples_on_a_page_run_and_show_their_output(page, demo, tmp_path, request):
    """The output itself is not compared, because its last digits depend on the processor."""
    shown = page.read_text("utf-8")
    if "RINGWISE_DATA" in "".join(block for _, block in BLOCK.findall(shown)):
        request.getfixturevalue("data_dir")
    assert with_output(run_page(page, demo, tmp_path)) == with_output(shown)


def test_the_cluster_example(tmp_path):
    page = (ROOT / "docs" / "guides" / "clusters.md").read_text("utf-8")
    (script,) = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    (tmp_path / "page.py").write_text(script, "utf-8")
    assert float(subprocess.check_output([sys.executable, tmp_path / "page.py"])) > 0.9


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(str(script))
    assert capsys.readouterr().out


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere_also_in_plain_markdown(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_page_is_in_the_navigation():
    listed = set(re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text("utf-8")))
    assert listed == {page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]}
