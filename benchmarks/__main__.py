"""Run the benchmarks, or those named, and write the manual's page from the latest of each."""

import json
import sys
import warnings
from importlib import import_module

from benchmarks.common import DATA, HERE
from benchmarks.page import describe_machine, page
from ringwise import RingwiseWarning

NAMES = ["streams", "growth", "small_tables", "modular", "prediction", "networks", "files"]


def main(wanted):
    if unknown := set(wanted) - set(NAMES):
        sys.exit(f"No benchmark {', '.join(unknown)}. There are {', '.join(NAMES)}.")
    if not DATA.is_dir():
        sys.exit(f"The data sets are not in {DATA}. Set RINGWISE_DATA; see docs/benchmarks.md.")
    warnings.simplefilter("ignore", RingwiseWarning)
    results = {name: HERE / "results" / f"{name}.json" for name in NAMES}
    for name in wanted or NAMES:
        lines = []
        for line in import_module(f"benchmarks.{name}").run():
            print(line, flush=True)
            lines.append(line)
        results[name].parent.mkdir(exist_ok=True)
        results[name].write_text(json.dumps(lines, indent=1))
    if all(file.exists() for file in results.values()):
        sections = [
            (import_module(f"benchmarks.{name}").__doc__, json.loads(file.read_text()))
            for name, file in results.items()
        ]
        (HERE.parent / "docs" / "benchmarks.md").write_text(page(describe_machine(), sections))


if __name__ == "__main__":
    main(sys.argv[1:])
