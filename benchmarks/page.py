"""The manual's page of figures."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks.common import ENVIRONMENTS

OPENING = """# Benchmarks

`make benchmarks` installs the peers, runs them beside Ringwise on the same data, and writes this
page. `make benchmarks ARGS=streams` runs one section. MOA needs Java. Times are wall-clock with the
kernels already compiled. A ratio is the peer's figure over ours.

The data sets are public and not part of this repository. `RINGWISE_DATA` names a folder of gzip CSV
files with the label in `class`, in `streams/`, `paper/`, `uci/` and `small/`. [Data](data.md) lists
them and credits their makers.

{machine}
"""
HEADER = """| Work | Ringwise | Peer | Its figure | Ratio | Target | |
|---|--:|---|--:|--:|---|---|"""


def describe_machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    ours = [f"{name} {version(name)}" for name in ("scikit-learn", "numba", "scipy")]
    peers = [pin.replace("==", " ") for pins in ENVIRONMENTS.values() for pin in pins]
    return (
        f"Measured on {os.cpu_count()} cores ({processor}) with {memory:.0f} GB, Python "
        f"{platform.python_version()}, {', '.join(ours)}.\nIn their own environments: "
        f"{', '.join(peers)}."
    )


def figure(value, unit):
    if value is None:
        return ""
    if unit == "s" and value < 0.1:
        value, unit = 1000 * value, "ms"
    digits = ".1f" if unit == "%" else ",.0f" if value >= 100 else ".3g"
    return f"{value:{digits}}{'' if unit == '%' else ' '}{unit}"


def row(line):
    ours, theirs, unit = line["ours"], line["theirs"], line["unit"]
    ratio = f"{theirs / ours:.3g}" if theirs and unit in ("s", "MB") else ""
    verdict = {True: "met", False: "**missed**", None: ""}[line["met"]]
    cells = [line["work"], figure(ours, unit), line["peer"] or "", figure(theirs, unit), ratio]
    return f"| {' | '.join([*cells, line['target'], verdict])} |"


def page(machine, sections):
    """Each section is a module's docstring, a title and then the method, with its lines."""
    parts = [OPENING.format(machine=machine)]
    for docstring, lines in sections:
        parts += [f"## {docstring.strip()}\n", "\n".join([HEADER, *map(row, lines)]) + "\n"]
    return "\n".join(parts)
