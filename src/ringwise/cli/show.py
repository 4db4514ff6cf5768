"""ringwise show"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ringwise.cli.columns import columns_as_json, tell_columns
from ringwise.cli.figures import Positive, print_measures
from ringwise.cli.options import Flag, Json, ModelPath, Trust
from ringwise.cli.printing import counted, print_json, print_table, say

if TYPE_CHECKING:
    from ringwise.model.model import Model

_MOST_CLASSES = 20
_MOST_COLUMNS = 10


def show(
    model: ModelPath,
    /,
    *,
    positive: Positive = None,
    changes: Flag = False,
    verify: Flag = False,
    as_json: Json = False,
    trust: Trust = False,
) -> None:
    """Describe a model: its settings, columns and batches.

    Each batch's scores are out of sample: it was predicted before it was learned.

    Parameters
    ----------
    changes
        Print the journal instead: every change, with the fingerprint before and after it.
    verify
        First read and check every part of the folder, and name those that are damaged.
    """
    from ringwise.store import reading

    n_parts = reading.verify(model, trust) if verify else None
    stored = reading.open_model(model, trust=trust)
    if changes:
        _print_changes(stored.model, as_json)
        return
    task, schema = reading.INCREMENTAL_KINDS[stored.kind], stored.model and stored.model.schema
    fitted = stored.model if stored.model and stored.model.log.held else None
    facts = {
        "estimator": stored.kind,
        "settings": stored.settings,
        "seed": fitted and fitted.seed,
        "fingerprint": fitted and fitted.fingerprint,
        "predict_only": stored.predict_only,
        "experts": fitted.n_experts if fitted else 0,
        "target": schema and schema.target,
        "classes": fitted.classes.tolist() if fitted else [],
        "task": task.name,
        "pending": sum(info.n_pending for info in fitted.log.held) if fitted else 0,
        "columns": columns_as_json(schema) if schema else [],
        "constraints": fitted.constraints.by_name(fitted.schema) if fitted else {},
        "monotonic_class": fitted and fitted.constraints.monotone_class(fitted.classes),
        "positive": fitted and fitted.class_of_interest(positive),
        "importances": _importances(fitted) if fitted else {},
        "batches": _batches(fitted, positive) if fitted else [],
    }
    if as_json:
        print_json(facts | ({"verified_parts": n_parts} if verify else {}))
        return
    _print_summary(facts)
    if schema and schema.columns:
        say()
        tell_columns(schema)
    if fitted and fitted.constraints:
        say()
        for sentence in fitted.constraints.sentences(fitted.schema, fitted.classes):
            say(sentence)
    if ranked := list(facts["importances"].items()):
        say()
        print_table(["most important columns", "share"], ranked[:_MOST_COLUMNS])
    say()
    _print_batches(facts["batches"], facts["positive"])
    if n_parts is not None:
        say(f"Verified {counted(n_parts, 'part')}: none is damaged.")


def _print_changes(model: "Model | None", as_json: bool) -> None:
    from ringwise.model import journal

    changes = model.journal if model else ()
    if as_json:
        fingerprint = model.fingerprint if model and model.is_trained else None
        print_json({"fingerprint": fingerprint, "changes": journal.as_records(changes)})
    elif changes:
        print_table(journal.HEADER, map(journal.in_cells, changes))
        say("'before' and 'after' are the first digits of the fingerprint. --json gives all.")
    else:
        say("The journal is empty. It starts with the model's next change.")


def _importances(model: "Model") -> dict[str, float]:
    """Rank the columns, unless that would need training because the model lacks a summary."""
    from ringwise.inspection.reasons import ranked_columns

    return ranked_columns(model) if model.summary else {}


def _batches(model: "Model", positive: str | None) -> list[dict[str, Any]]:
    label = model.class_of_interest(positive)
    return [model.batch_line(info, label) | {"held": info.held} for info in model.log.filled]


def _print_summary(facts: dict[str, Any]) -> None:
    classes = [str(label) for label in facts["classes"]]
    if len(classes) > _MOST_CLASSES:
        classes[_MOST_CLASSES:] = [f"... ({len(classes):,} in all)"]
    settings = _spelled(facts["settings"])
    lines = {
        "settings": ", ".join(settings),
        "seed": facts["seed"],
        "fingerprint": facts["fingerprint"],
        "experts": facts["experts"],
        "pending rows": facts["pending"] or None,
        "classes": ", ".join(classes),
    }
    kind = facts["estimator"] + ", a copy that can only predict" * facts["predict_only"]
    shown = [(name, str(value)) for name, value in lines.items() if value not in (None, "")]
    print_table(["model", kind], shown)


def _spelled(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Format stored settings as --set takes them."""
    for name, value in settings.items():
        if isinstance(value, dict) and "class" in value:
            yield f"{prefix}{name}={value['class']}"
            yield from _spelled(value.get("settings", {}), f"{prefix}{name}__")
        elif value is not None and name != "random_state":
            yield f"{prefix}{name}={dict(value['pairs']) if isinstance(value, dict) else value}"


def _print_batches(batches: list[dict[str, Any]], positive: Any) -> None:
    if not batches:
        say("The model has no batches.")
        return
    lines = [batch | {"warning": batch["warning"] or ""} for batch in batches]
    counts = ["rows", *["pending"] * any(batch["pending"] for batch in batches)]
    print_measures(lines, ["batch", *counts], positive, after=["warning"])
    if dropped := [batch["batch"] for batch in batches if not batch["held"]]:
        say(f"Because of max_batches, the rows up to batch {dropped[-1]!r} are no longer held.")
