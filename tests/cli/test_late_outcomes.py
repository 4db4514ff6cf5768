"""The tutorial on late outcomes runs, and says what happens."""

import re
from pathlib import Path

import pytest

from ringwise.cli import demo

PAGE = Path(__file__).resolve().parents[2] / "docs/guides/late-outcomes.md"


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
def test_the_tutorial(shell):
    Path("months").mkdir()
    demo._write_files()  # in place of the first block, which also trains a year of months
    names, printed = {}, []
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.M | re.S)[1:]:
        if language == "py":
            exec(text, names)
            continue
        for _, *words in map(str.split, text.splitlines()):
            result = shell(
                "", *(path for word in words for path in sorted(Path().glob(word)) or [word])
            )
            printed.append(result.out + result.err)
    _, late, timely = re.findall(r"fingerprint +(\w+)", "".join(printed))
    assert late == timely
    assert "It is not learned until they come" in "".join(printed)
    assert Path("answers.csv").read_text().startswith("customer,prediction")
    assert names["model"].history_["rows"][1] == 997
