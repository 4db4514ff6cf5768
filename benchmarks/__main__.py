"""Run the benchmarks, or those named, and rewrite their sections of the manual's page."""

import sys
import warnings
from importlib import import_module

from benchmarks.common import DATA
from benchmarks.figure import draw
from benchmarks.page import write_section
from ringwise import RingwiseWarning

NAMES = [
    "dated",
    "amounts",
    "panel",
    "text",
    "validation",
    "erasure",
    "reasons",
    "decisions",
    "streams",
    "growth",
    "small_tables",
    "modular",
    "prediction",
    "serving",
    "networks",
    "decorate",
    "start",
    "files",
]


def main(wanted):
    if unknown := set(wanted) - set(NAMES):
        sys.exit(f"No benchmark {', '.join(unknown)}. There are {', '.join(NAMES)}.")
    if not DATA.is_dir():
        sys.exit(f"The data sets are not in {DATA}. Set RINGWISE_DATA to their folder.")
    warnings.simplefilter("ignore", RingwiseWarning)
    modules = {name: import_module(f"benchmarks.{name}") for name in NAMES}
    for name in wanted or NAMES:
        lines = []
        for line in modules[name].run():
            print(line, flush=True)
            lines.append(line)
        write_section(modules[name].__doc__, lines, [each.__doc__ for each in modules.values()])
    draw()


if __name__ == "__main__":
    main(sys.argv[1:])
