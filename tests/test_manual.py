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
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
README = PAGES[0]
TUTORIAL, DECISIONS, AMOUNTS, CLUSTERS = (
    ROOT / "docs" / f"{name}.md"
    for name in ("start/tutorial", "guides/decisions", "guides/regression", "guides/clusters")
)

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


def test_the_pages_that_use_the_demos_files(capsys):
    run_commands("".join(blocks(TUTORIAL, "sh")))
    assert "ringwise forget churn 2025-07" in capsys.readouterr().err
    assert Path("churn.html").is_file()
    runpy.run_path(script_of(TUTORIAL))
    assert "effect" in capsys.readouterr().out

    run_commands("".join(blocks(DECISIONS, "sh") + blocks(AMOUNTS, "sh")))
    assert Path("bills.csv").read_text().startswith("customer,prediction,lower,upper")
    runpy.run_path(script_of(AMOUNTS))
    assert "rmse" in capsys.readouterr().out

    Path("answers.csv").unlink()
    Path("churn").rename("tutorial")
    run_commands(blocks(README, "sh")[1])
    assert "p_yes" in Path("answers.csv").read_text()


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") and p not in (TUTORIAL, AMOUNTS, CLUSTERS)],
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
