"""ringwise demo"""

import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path

from ringwise.cli.app import build_app
from ringwise.cli.outputs import own_folder
from ringwise.cli.printing import print_table, say


def demo(folder: Path = Path("ringwise-demo"), /) -> None:
    """Run a worked example that needs no download, and leave its files to play with.

    A year of monthly files is learned. New classes appear, a bad month is flagged and forgotten,
    and a row is explained. Running it again starts its model afresh.

    Parameters
    ----------
    folder
        A new or empty folder, or that of an earlier demo.
    """
    own_folder(folder, "demo")
    say(f"Writing a year of handwritten digits to {folder}, where the commands below are run.")
    with chdir(folder):
        _tell_story()
    say()
    say(f"Open {folder / 'report.html'} for the story in pictures. Then try:")
    say(f"  cd {shlex.quote(str(folder))}")
    say("  ringwise report model")
    say("  ringwise backtest months/*.csv --target digit -o backtest.html")


def _tell_story() -> None:
    from ringwise.experiments.demo import BAD_MONTH, LATE_MONTH, MONTHS, TARGET, monthly_digits
    from ringwise.report.demo import Story
    from ringwise.store.models import load

    months, new = monthly_digits()
    Path("months").mkdir(exist_ok=True)
    files = [f"months/{month}.csv" for month in months]
    for file, table in zip([*files, "new.csv"], [*months.values(), new], strict=True):
        table.write_csv(file)
    if Path("model").exists():
        shutil.rmtree("model")
    story, late, bad = Story(new), MONTHS.index(LATE_MONTH), MONTHS.index(BAD_MONTH)

    _step("1. Months arrive. Each is scored, then learned.")
    _command("learn", "model", *files[:late], "--target", TARGET, "--seed", "0")
    _step(f"2. Eights and nines first appear in {LATE_MONTH}. Nobody has to declare them.")
    _command("learn", "model", *files[late:bad])
    _step(f"3. Every label in {BAD_MONTH} is off by one.")
    _command("learn", "model", files[bad])
    story.arrived(load("model"))
    story.page.write_figures(Path())
    _step("4. That month is taken out again, exactly, and the year goes on.")
    _command("forget", "model", BAD_MONTH)
    story.forgot(load("model"))
    _command("learn", "model", *files[bad + 1 :])
    _command("score", "model", "new.csv")
    _step("5. New rows are predicted, and each answer is explained.")
    _command("predict", "model", "new.csv", "--proba", "--explain", "-o", "answers.csv")
    sentence, header, rows = story.explained(load("model"))
    say(sentence)
    print_table(header, rows)
    story.page.write("report.html")


def _step(title: str) -> None:
    say()
    say(title)
    say("-" * len(title))


def _command(*words: str) -> None:
    say(f"$ ringwise {shlex.join(words)}")
    sys.stdout.flush()  # or, in a pipe, the command's warnings would come before this line
    command, bound, _ = build_app().parse_args(words)
    command(*bound.args, **bound.kwargs)
