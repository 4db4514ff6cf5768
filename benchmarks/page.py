"""The manual's page of figures."""

import os
import platform
import re
from pathlib import Path

from benchmarks.common import HERE

PAGE = HERE.parent / "docs" / "explanation" / "benchmarks.md"
#: The page is written by hand up to this heading. Each section after it belongs to one benchmark.
LAST_BY_HAND = "How the figures were measured"
#: Figures in these units stand without them, to so many digits.
BARE = {"nats": ".4f", "points": ".2f", "error": ".4g"}
HEADER = """| Measure | Ringwise | Compared with | Its figure | Ratio |
|---|--:|---|--:|--:|"""


def describe_machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"Measured on {os.cpu_count()} cores ({processor}) with {memory:.0f} GB."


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
    has_ratio = theirs and unit in ("s", "MB", "nats", "error", "claims")
    ratio = (
        format(ours / theirs, ".3f" if unit in (*BARE, "claims") else ".2g") if has_ratio else ""
    )
    cells = [line["work"], figure(ours, unit), line["peer"] or "", figure(theirs, unit), ratio]
    return f"| {' | '.join(cells)} |"


def write_section(docstring, lines, all_docstrings):
    """Rewrite one section and keep the others. A docstring is a title, and then the method."""
    opening, *old = PAGE.read_text().split("\n## ")
    by_hand = old[: 1 + [title(section) for section in old].index(LAST_BY_HAND)]
    table = "\n".join([HEADER, *map(row, lines)])
    new = f"{docstring.strip()}\n\n{table}\n\n{describe_machine()}\n"
    sections = {title(section): section for section in [*old, new]}
    kept = [sections[name] for name in map(title, all_docstrings) if name in sections]
    PAGE.write_text("\n## ".join([opening, *by_hand, *kept]))


def title(section):
    return section.partition("\n")[0]
