"""Translating the Python arguments and calls that messages name into flags and commands."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from ringwise.exceptions import SPELLING

#: For each argument of `exceptions.option`, what a user of the command line would type.
FLAGS = {
    "replace=True": "--replace",
    "strict=True": "--strict",
    "trust=True": "--trust",
    "X.drop({!r})": "--drop {}",
    "model.forget({!r})": "ringwise forget {model} {}",
    "model.set_positive({!r})": "ringwise learn {model} --positive={}",
    **{
        name: f"--{name}"
        for name in (
            "positive",
            "threshold",
            "top",
            "precision",
            "recall",
            "costs",
            "by",
            "against",
        )
    },
    "allow_missing=True": "--allow-missing",
    "add=[{!r}]": "--add {}",
    "batch=NAME": "--batch NAME",
    "update_labels(..., batch=NAME)": "ringwise label {model} FILE --batch NAME",
    "before={!r}": "--before {}",
    "before=BATCH": "--before BATCH",
    "id_column": "--id COLUMN",
    "ahead": "--ahead",
    "entity_columns": "--entity COLUMN",
    "entity_columns={!r}": "--entity {}",
    "horizon": "--horizon",
    "model.set_params(entity_columns={!r}).rebuild()": "ringwise rebuild {model} --entity {}",
    "model.set_params(horizon={}).rebuild()": "ringwise rebuild {model} --horizon {}",
    "model.set_params(outcome_delay={}).rebuild()": "ringwise rebuild {model} --outcome-delay {}",
    "max_rows": "max_rows with ringwise rebuild {model} --set",
}


@contextmanager
def spelled_as_flags(model: object) -> Iterator[None]:
    """Inside this context, messages name flags, and commands on the folder `model`."""
    folder = "MODEL" if model is None else shlex.quote(str(model))

    def spell(in_python: str, *values: object) -> str:
        template = FLAGS[in_python]
        return template.format(*(_quoted(value, template) for value in values), model=folder)

    before = SPELLING.set(spell)
    try:
        yield
    finally:
        SPELLING.reset(before)


def _quoted(value: object, template: str) -> str:
    """Quote a value for the shell. For a list, the last flag of `template` is repeated."""
    if isinstance(value, list):
        return f" {template.split()[-2]} ".join(map(shlex.quote, value))
    return shlex.quote(str(value))
