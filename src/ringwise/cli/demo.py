"""ringwise demo"""

import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING

from ringwise.cli.app import build_app
from ringwise.cli.outputs import own_folder
from ringwise.cli.printing import print_table, say

if TYPE_CHECKING:
    import polars as pl


def demo(folder: Path = Path("ringwise-demo"), /) -> None:
    """Run a worked example on generated data, and keep its files.

    The demo learns from monthly files and from each customer's history. It then forgets a bad
    month, flags customers with reasons, and detects a faulty file. Running it again starts a new
    model.

    Parameters
    ----------
    folder
        A new or empty folder, or that of an earlier demo.
    """
    own_folder(folder, "demo")
    say(f"Writing ten months of invented customers to {folder}, where the commands below are run.")
    with chdir(folder):
        _tell_story()
    say()
    say(f"Open {folder / 'report.html'} for the story in pictures. Then try:")
    say(f"  cd {shlex.quote(str(folder))}")
    say("  ringwise report model")
    say("  ringwise backtest months/*.csv --target cancelled --entity customer -o backtest.html")


def _write_files() -> tuple[list[str], "pl.DataFrame"]:
    """Return the months' files, and the rows of new.csv."""
    from ringwise.experiments.demo import monthly_customers, spoilt

    months, new = monthly_customers()
    Path("months").mkdir(exist_ok=True)
    files = {f"months/{month}.csv": table for month, table in months.items()}
    for file, table in (files | {"new.csv": new, "faulty.csv": spoilt(new)}).items():
        table.write_csv(file)
    if Path("model").exists():
        shutil.rmtree("model")
    return list(files), new


def _tell_story() -> None:
    from ringwise.experiments.demo import BAD_MONTH, ID, MONTHS, TARGET
    from ringwise.report.demo import RECALL, Story
    from ringwise.store.models import load

    files, new = _write_files()
    story, bad = Story(new), MONTHS.index(BAD_MONTH)
    _step("1. Each month is scored, and then learned together with each customer's history.")
    roles = "--target", TARGET, "--id", ID, "--entity", ID
    _command("learn", "model", *files[:bad], *roles, "--seed", "0")
    _step(f"2. The cancellations of {BAD_MONTH} are not in yet, so it is forgotten again, exactly.")
    _command("learn", "model", files[bad])
    story.arrived(load("model"))
    _command("forget", "model", BAD_MONTH)
    story.forgot(load("model"))
    _command("learn", "model", *files[bad + 1 :])
    _step("3. The model is scored on a month that it has not learned.")
    _command("score", "model", "new.csv")
    _step(f"4. Customers are flagged so as to find {RECALL:.0%} of those who cancel, with reasons.")
    deciding = "--recall", str(RECALL), "--reasons", "3"
    _command("predict", "model", "new.csv", *deciding, "-o", "answers.csv")
    say(story.decided(model := load("model")))
    sentence, header, rows = story.explained(model)
    say(sentence)
    print_table(header, rows)
    _step("5. A faulty file is caught, without labels.")
    _command("check", "model", "faulty.csv", "-o", "check.html")
    story.checked(model)
    story.page.write("report.html")
    story.page.write_figures(Path())


def _step(title: str) -> None:
    say()
    say(title)
    say("-" * len(title))


def _command(*words: str) -> None:
    say(f"$ ringwise {shlex.join(words)}")
    sys.stdout.flush()  # in a pipe, the command's warnings would otherwise come first
    command, bound, _ = build_app().parse_args(words)
    command(*bound.args, **bound.kwargs)
