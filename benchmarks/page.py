"""The manual's page of figures."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from textwrap import fill

from benchmarks.common import ENVIRONMENTS, HERE

PAGE = HERE.parent / "docs" / "explanation" / "benchmarks.md"
OPENING = """# Benchmarks

`make benchmarks` installs the peers, runs them beside Ringwise on the same data, and writes this
page. `make benchmarks ARGS=streams` runs one section. MOA and Weka need Java. Unless a section says
otherwise, times are wall-clock with the kernels already compiled. A ratio is the peer's figure over
ours. Timings vary, so ratios near a target can fall either way.

The data sets are public and not part of this repository. `RINGWISE_DATA` names their folder, and
[data](../reference/data.md) lists them and credits their makers.

{versions}
"""
#: Figures in these units stand without them, to so many digits.
BARE = {"nats": ".4f", "points": ".2f", "error": ".4g"}
HEADER = """| Work | Ringwise | Peer | Its figure | Ratio | Target | |
|---|--:|---|--:|--:|---|---|"""


def describe_machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"Measured on {os.cpu_count()} cores ({processor}) with {memory:.0f} GB."


def describe_versions():
    ours = [f"{name} {version(name)}" for name in ("scikit-learn", "numba", "scipy")]
    peers = {pin.replace("==", " "): None for pins in ENVIRONMENTS.values() for pin in pins}
    return f"The versions are Python {platform.python_version()}, {', '.join(ours)}.\n" + fill(
        f"In their own environments: {', '.join(peers)}.", 100
    )


def figure(value, unit):
    if value is None:
        return ""
    if unit == "s" and value < 0.1:
        value, unit = 1000 * value, "ms"
    if unit in BARE:
        return format(value, ",.0f" if value >= 10_000 else BARE[unit])
    digits = ".1f" if unit == "%" else ",.0f" if value >= 100 else ".3g"
    return f"{value:{digits}}{'' if unit == '%' else ' '}{unit}"


def row(line):
    ours, theirs, unit = line["ours"], line["theirs"], line["unit"]
    ratio = (
        f"{theirs / ours:.{4 if unit in BARE else 3}g}"
        if theirs and unit in ("s", "MB", "nats", "error")
        else ""
    )
    verdict = {True: "met", False: "**missed**", None: ""}[line["met"]]
    cells = [line["work"], figure(ours, unit), line["peer"] or "", figure(theirs, unit), ratio]
    return f"| {' | '.join([*cells, line['target'], verdict])} |"


def write_section(docstring, lines, all_docstrings):
    """Rewrite one section and keep the others. A docstring is a title, and then the method."""
    old = PAGE.read_text().split("\n## ")[1:] if PAGE.exists() else []
    table = "\n".join([HEADER, *map(row, lines)])
    new = f"{docstring.strip()}\n\n{table}\n\n{describe_machine()}\n"
    sections = {title(section): section for section in [*old, new]}
    kept = [sections[name] for name in map(title, all_docstrings) if name in sections]
    PAGE.write_text("\n## ".join([OPENING.format(versions=describe_versions()), *kept]))


def title(section):
    return section.partition("\n")[0]
