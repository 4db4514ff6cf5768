"""The manual's examples run, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ringwise.cli.app import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
README, TUTORIAL, CLUSTERS = PAGES[0], ROOT / "docs/tutorial.md", ROOT / "docs/clusters.md"

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_commands(text):
    """Stand in for a shell, because a process for each line would triple the time."""
    for program, *words in map(shlex.split, text.splitlines()):
        if program == "cd":
            os.chdir(*words)
            continue
        expanded = [str(path) for word in words for path in sorted(Path().glob(word)) or [word]]
        assert (program, main(expanded)) == ("ringwise", 0), words


def script_of(page):
    Path("page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    return "page.py"


def test_the_tutorial_and_the_readmes_commands(capsys):
    run_commands("".join(blocks(TUTORIAL, "sh")))
    assert "ringwise forget digits 2025-09" in capsys.readouterr().err
    assert Path("digits.html").is_file()
    runpy.run_path(script_of(TUTORIAL))
    assert "local_accuracy" in capsys.readouterr().out

    Path("answers.csv").unlink()
    Path("digits").rename("tutorial")
    run_commands(blocks(README, "sh")[1])
    assert Path("answers.csv").read_text().startswith("prediction,p_eight,")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page not in (TUTORIAL, CLUSTERS)],
    ids=lambda page: page.name,
)
def test_the_python_on_a_page(page, capsys):
    runpy.run_path(script_of(page))
    assert capsys.readouterr().out


def test_the_cluster_example():
    assert float(subprocess.check_output([sys.executable, script_of(CLUSTERS)])) > 0.9


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example(script, capsys):
    runpy.run_path(str(script))
    assert capsys.readouterr().out


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
