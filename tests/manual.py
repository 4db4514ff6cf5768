"""Runs the examples on a page of the manual. As a script, it writes their output into the pages.

    python tests/manual.py [PAGE...]

A `console` block has commands after "$ ", and a `pycon` block has Python after ">>> ". The other
lines of a block are output. Each page starts in a fresh copy of the folder of `ringwise demo`.
"""

import doctest
import io
import os
import re
import shlex
import shutil
import sys
import warnings
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ringwise.cli.app import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
DATA = ROOT.parent / "shared" / "data"
BLOCK = re.compile(r"^```(console|pycon)\n(.*?)^```", re.M | re.S)
FAILED = r'^Error|"level": "error"'


@contextmanager
def captured():
    """Collect standard output and standard error together, in the order of writing."""
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with redirect_stdout(stream), redirect_stderr(stream):
        yield lambda: stream.buffer.getvalue().decode()


def make_demo(parent):
    with chdir(parent), captured():
        assert main(["demo"]) == 0
    return Path(parent) / "ringwise-demo"


def run_command(line):
    """Stand in for a shell, because a process for each line would triple the time.

    Return the exit code and the output. `cd`, `head -N FILE`, `| head -N` and `| tail -N` work.
    """
    command, _, cut = line.replace("\\\n", " ").partition(" | ")
    program, *words = shlex.split(command)
    if (program, words) in (("cd", ["ringwise-demo"]), ("ringwise", ["demo"])):
        return 0, ""  # the page starts there
    if program == "cd":
        os.chdir(*words)
        return 0, ""
    if program == "head":
        code, text, cut = 0, Path(words[1]).read_text("utf-8"), f"head {words[0]}"
    else:
        assert program == "ringwise", line
        expanded = [str(path) for word in words for path in sorted(Path().glob(word)) or [word]]
        with captured() as printed:
            code = main(expanded)
        text = printed()
    lines = [each.rstrip() + "\n" for each in text.splitlines()]
    if cut:
        end, count = cut.split(" -")
        lines = lines[: int(count)] if end == "head" else lines[-int(count) :]
    return code, "".join(lines)


def run_console(block):
    """Return the block with today's output. Only a command shown with an error may fail."""
    parts = []
    for line, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        code, output = run_command(line)
        assert bool(code) == bool(re.search(FAILED, shown, re.M)), f"{line}\n{output}"
        parts.append(f"$ {line}\n{output}")
    return "".join(parts)


def run_python(block, names):
    parts = []
    for example in doctest.DocTestParser().get_examples(block):
        with captured() as printed, warnings.catch_warnings(action="ignore"):
            exec(compile(example.source, "<manual>", "single"), names)
        first, *rest = example.source.splitlines()
        lines = [f">>> {first}", *(f"... {line}" for line in rest), *printed().splitlines()]
        parts += [line.rstrip() + "\n" for line in lines]
    return "".join(parts)


def run_page(page, demo, folder):
    """Run a page's examples in `folder`, and return its text with their output."""
    names = {"__name__": "manual"}

    def rerun(match):
        language, block = match.groups()
        new = run_console(block) if language == "console" else run_python(block, names)
        return f"```{language}\n{new}```"

    settings = {"COLUMNS": "100", "MPLBACKEND": "agg", "RINGWISE_DATA": str(DATA)}
    settings |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
    text, start = page.read_text("utf-8"), shutil.copytree(demo, Path(folder) / demo.name)
    with chdir(start), patch.dict(os.environ, settings):
        return BLOCK.sub(rerun, text)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        source = make_demo(scratch)
        for each in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
            with TemporaryDirectory() as own:
                each.write_text(run_page(each, source, own), "utf-8")
