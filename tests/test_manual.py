"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def run_python(page, folder):
    (script := folder / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    return run([sys.executable, script], folder)


def test_the_tutorial_and_the_readmes_commands(tmp_path):
    shell = run(["bash", "-ec", "\n".join(blocks(TUTORIAL, "sh"))], tmp_path)
    assert "ringwise forget digits 2025-09" in shell.stderr
    demo = tmp_path / "ringwise-demo"
    assert (demo / "digits.html").is_file()
    assert "local_accuracy" in run_python(TUTORIAL, demo).stdout

    (demo / "answers.csv").unlink()
    (demo / "digits").rename(demo / "tutorial")
    run(["bash", "-ec", blocks(PAGES[0], "sh")[1]], demo)
    assert (demo / "answers.csv").read_text().startswith("prediction,p_eight,")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p != TUTORIAL], ids=lambda p: p.name
)
def test_the_python_on_a_page(page, tmp_path):
    assert run_python(page, tmp_path).stdout


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example(script, tmp_path):
    assert run([sys.executable, script], tmp_path).stdout


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
