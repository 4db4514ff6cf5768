"""ringwise show"""

from dataclasses import asdict
from typing import Any

from ringwise.cli.columns import tell_columns
from ringwise.cli.options import Json, Model, Trust
from ringwise.cli.printing import print_json, print_table, say

_MOST_CLASSES = 20


def show(model: Model, /, *, as_json: Json = False, trust: Trust = False) -> None:
    """Describe a model: its settings, columns and batches.

    A batch's figures were measured when it arrived, before it was learned.
    """
    from ringwise.store.reading import open_model
    from ringwise.tables.files.layout import Layout

    stored = open_model(model, trust=trust)
    state = stored.model
    layout = Layout.of_model(state and state.schema, stored.notes)
    facts = {
        "estimator": stored.kind,
        "settings": stored.settings,
        "seed": state and state.seed,
        "predict_only": stored.predict_only,
        "experts": state.n_experts if state else 0,
        "target": layout and layout.target,
        "classes": state.classes.tolist() if state else [],
        "columns": [asdict(column) for column in layout.columns] if layout else [],
        "batches": state.history().to_dicts() if state else [],
    }
    if as_json:
        print_json(facts)
        return
    _print_summary(facts)
    if layout is not None:
        say()
        tell_columns(layout)
    say()
    _print_batches(facts["batches"])


def _print_summary(facts: dict[str, Any]) -> None:
    classes = [str(label) for label in facts["classes"]]
    if len(classes) > _MOST_CLASSES:
        classes[_MOST_CLASSES:] = [f"... ({len(classes):,} in all)"]
    settings = (f"{name}={value}" for name, value in facts["settings"].items() if value is not None)
    lines = {
        "settings": ", ".join(settings),
        "seed": facts["seed"],
        "experts": facts["experts"],
        "classes": ", ".join(classes),
    }
    kind = facts["estimator"] + ", a copy that can only predict" * facts["predict_only"]
    shown = [(name, str(value)) for name, value in lines.items() if value not in (None, "")]
    print_table(["model", kind], shown)


def _print_batches(batches: list[dict[str, Any]]) -> None:
    if not batches:
        say("The model has no batches.")
        return
    names = ("batch", "rows", "accuracy", "balanced_accuracy", "log_loss")
    lines = [[*map(batch.get, names), "warning" if batch["warning"] else ""] for batch in batches]
    print_table([*(name.replace("_", " ") for name in names), ""], lines)
    for batch in batches:
        if batch["warning"]:
            say()
            say(f"{batch['batch']}: {batch['warning']}")
