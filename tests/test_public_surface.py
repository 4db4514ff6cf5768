"""Whatever a release offered stays. `public_surface.txt` has a line for each name and option.

After adding to the surface on purpose, run this file as a script to add the new lines.
"""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

from sklearn.datasets import load_iris

import ringwise
from ringwise.cli.app import COMMANDS, build_app
from ringwise.evaluation.backtesting import Backtest
from ringwise.evaluation.comparison import Comparison
from ringwise.evaluation.contenders import MEANINGS
from ringwise.evaluation.methods import METHODS
from ringwise.evaluation.significance import PairedTest

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = ["ringwise", "ringwise.baselines", "ringwise.evaluation", "ringwise.report"]


def parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {position}"
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.name != "self":
            yield f"{name} {place} {'*' * (each.kind is each.VAR_POSITIONAL)}{each.name}{default}"


def members(name, kind):
    """Leave out what is only inherited from scikit-learn or Python."""
    for owner in kind.__mro__:
        if owner.__module__.startswith("ringwise"):
            for member in {*vars(owner), *getattr(owner, "__dataclass_fields__", ())}:
                if not member.startswith(("_", "set_")):
                    yield f"{name}.{member}"
                    if inspect.isfunction(method := getattr(kind, member, None)):
                        yield from parameters(f"{name}.{member}", method)


def python_surface():
    X, y = load_iris(return_X_y=True)
    for module in map(import_module, MODULES):
        for short in module.__all__:
            name, thing = f"{module.__name__}.{short}", getattr(module, short)
            if inspect.isclass(thing) and issubclass(thing, Exception):
                bases = (base.__name__ for base in thing.__bases__)
                yield from (f"{name} is a {base}" for base in bases if base[0] != "_")
                continue
            yield from parameters(name, thing)
            if inspect.isclass(thing):
                yield from members(name, thing)
                fitted = [key for key in vars(thing().fit(X, y)) if key.endswith("_")]
                yield from (f"{name}.{key}" for key in fitted if f"{key} :" in thing.__doc__)
    for result in (Backtest, Comparison, PairedTest):
        yield from members(result.__name__, result)
    yield from (f"backtest method {name}" for name in MEANINGS)
    yield from (f"compare method {name}" for name in METHODS)


def choices(hint):
    if get_origin(hint) is Literal:
        return get_args(hint)
    return [choice for inner in get_args(hint) for choice in choices(inner)]


def command_surface():
    app = build_app()
    for command in COMMANDS:
        arguments = app[command].assemble_argument_collection(
            default_parameter=app.default_parameter
        )
        for argument in arguments:
            if not argument.children:
                place = [] if argument.index is None else [f"argument {argument.index}"]
                for name in (*place, *(name for name in argument.names if name[0] == "-")):
                    yield f"ringwise {command} {name}"
                    yield from (f"ringwise {command} {name} {c}" for c in choices(argument.hint))


def surface():
    return {*python_surface(), *command_surface()}


def test_nothing_public_is_lost_or_added_by_accident():
    now, pinned = surface(), set(PINNED.read_text().splitlines())
    assert sorted(pinned - now) == [], "programs written against a release would break"
    assert sorted(now - pinned) == [], "pin these, or make them private"


def test_the_package_ships_its_types():
    assert Path(ringwise.__file__).with_name("py.typed").is_file()


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted({*surface(), *PINNED.read_text().splitlines()})) + "\n")
