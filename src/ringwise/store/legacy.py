"""Reading the formats of earlier releases. No other module knows them.

An object of format 1 is first given the fields that format 2 had, and then built as today's class.
Old parts stay readable inside a newer folder, because each object names its format: by the key
"class" in format 1, "tag" in format 2, and "type" from format 3 on.

An older model predicts as it did. Its cache keys are not today's, so its first change derives it
again, and says so.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from itertools import product
from typing import Any
from zipfile import ZipFile

import numpy as np

from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble, Member
from ringwise.ensembles.adaptive.evidence import Trial
from ringwise.ensembles.adaptive.output import RegressionOutput
from ringwise.ensembles.adaptive.trainer import AdaptiveTrainer
from ringwise.exceptions import ModelError, require
from ringwise.experts.boosting.recipes import BoostedRecipe
from ringwise.experts.learners import Foreign
from ringwise.experts.recipes import ForestRecipe, NetworksRecipe, Recipe
from ringwise.experts.rows import Rows, digest
from ringwise.kernels.links import LOGIT
from ringwise.log.batch import Batch
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.edits import LogEditor
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection
from ringwise.model.fingerprint import plain_values
from ringwise.model.model import Model
from ringwise.model.tasks import CLASSIFICATION, REGRESSION
from ringwise.monitoring.label_drift import COLLAPSED, UNUSUAL_SHARES
from ringwise.monitoring.unit_drift import OTHER_UNIT
from ringwise.store.format import BY_TAG, Values
from ringwise.tables.cells import Kind
from ringwise.tables.columns import USER, Column
from ringwise.tables.schema import Schema
from ringwise.tables.targets import NO_CLASSES, RegressionTarget

NOTICE = (
    "The model was stored by an older Ringwise and is now retrained with today's methods, so its "
    "predictions may move a little."
)


@dataclass(frozen=True)
class Record:
    """An object of format 2 that no class holds any more. `upgraded_root` takes it apart."""

    tag: str
    values: Values


def build(node: Mapping[str, Any], values: Values) -> Any:
    """Return today's object for a node of an older part, given its decoded fields."""
    return _from_format_2(*_as_format_2(node, values))


# From format 1 to format 2


def _adding(**added: Any) -> Callable[[Values], Values]:
    return lambda values: values | added


def _batch_info_of_1(values: Values) -> Values:
    return values | {"scores": values["record"], "size": 0.0, "masses": None}


def _scores_of_1(values: Values) -> Values:
    figures = {name: value for name, value in values.items() if name != "warning"}
    return {"figures": figures, "warning": values["warning"]}


def _adaptive_ensemble_of_1(values: Values) -> Values:
    """Upgrade an ensemble of format 1, which had no long-run expert.

    It had one member of each family for every span.
    """
    n_members, n_spans = len(values["experts"]), len(values["spans"])
    output = {name: values[name] for name in ("frequencies", "class_weights")}
    return values | {
        "owners": np.arange(n_members) * n_spans // n_members,
        "update": None,
        "update_share": 0.0,
        "competence": values["recall"],
        "finish": _from_format_2("probabilities", output),
    }


_RULES_OF_1 = np.array(list(product(range(3), (50, 10, 3), (4.0, 25.0))))
#: For each class of format 1: its tag in format 2, and how to get the fields of format 2.
_FORMAT_1: dict[str, tuple[str, Callable[[Values], Values]]] = {
    "Blend": ("adaptive-ensemble", _adaptive_ensemble_of_1),
    "CategoryCode": ("category-code", dict),
    "Encoder": ("encoder", _adding(pairs=np.empty((0, 2), np.int64))),
    "HeldOut": ("held-out", dict),
    "Log": ("log", dict),
    "Panel": ("modular-ensemble", lambda old: old | {"blocks": old["strips"], "calibrated": False}),
    "Recall": ("competence-set", _adding(rules=_RULES_OF_1)),
    "Record": ("batch-scores", _scores_of_1),
    "Rows": ("rows", _adding(amounts=None, weights=None)),
    "Slot": ("batch-info", _batch_info_of_1),
    "Strip": ("answer-block", dict),
}


def _as_format_2(node: Mapping[str, Any], values: Values) -> tuple[str, Values]:
    if "tag" in node:
        return node["tag"], values
    tag, upgrade = _FORMAT_1.get(node["class"], (node["class"].lower(), dict))
    return tag, upgrade(values)


# From format 2 to today's objects

#: Format 2 stored a regression as a classification with this one class.
_AMOUNT = ["amount"]


def _target(values: Values) -> Any:
    y, weights = values["y"], values["weights"]
    if values["amounts"] is None:
        return BY_TAG["class-target"].build(
            {"y": y, "weights": weights, "labels": values["classes"]}
        )
    numbers = np.where(y < 0, np.nan, values["amounts"])
    return BY_TAG["regression-target"].build({"y": numbers, "weights": weights})


def _expert(values: Values) -> Values:
    """Upgrade an expert. It is a regressor if its link is not the logit, or it is a constant."""
    link = getattr(values["learner"], "link", None)
    is_regression = values["classes"].tolist() == _AMOUNT and (link is None or link.kind != LOGIT)
    return values | {"classes": NO_CLASSES} if is_regression else values


def _adaptive_ensemble(values: Values) -> Values:
    """Upgrade an adaptive ensemble. In format 2, any update belonged to the last member."""
    pairs = zip(values["experts"], values["owners"].tolist(), strict=True)
    members = [Member(expert, span) for expert, span in pairs]
    if values["update"] is not None:
        members[-1] = replace(
            members[-1], update=values["update"], update_share=values["update_share"]
        )
    for member in members:
        member.check()
    is_regression = isinstance(values["finish"], RegressionOutput)
    classes = NO_CLASSES if is_regression else values["classes"]
    return values | {"classes": classes, "members": tuple(members), "output": values["finish"]}


def _renaming(**new_names: str) -> Callable[[Values], Values]:
    return lambda values: {new_names.get(name, name): value for name, value in values.items()}


#: For each tag of format 2 that has changed: today's tag, and how to get today's fields.
_FORMAT_2: dict[str, tuple[str, Callable[[Values], Values]]] = {
    "adaptive-ensemble": ("adaptive-ensemble", _adaptive_ensemble),
    "amounts": ("regression-output", dict),
    "answers": ("class-predictions", dict),
    "competence-set": ("competence-set", _renaming(ids="row_keys")),
    "estimates": ("regression-predictions", dict),
    "expert": ("expert", _expert),
    "features": ("features", _renaming(serials="numeric_codes", clocks="is_time_index")),
    "held-out": ("held-out", _renaming(ids="row_keys", proba="outputs")),
    "probabilities": ("class-output", dict),
    "raw-batch": ("batch", lambda old: old | {"target": _target(old)}),
    "rows": ("rows", lambda old: old | {"target": _target(old), "row_keys": old["ids"]}),
    "spread": ("intervals", dict),
    "summary": ("summary", _renaming(answers="predictions", spread="intervals")),
}
_RECORDS = ("batch-info", "batch-scores", "column-rules", "entry", "ledger", "log", "schema")


def _from_format_2(tag: str, values: Values) -> Any:
    if tag in _RECORDS:
        return Record(tag, values)
    tag, upgrade = _FORMAT_2.get(tag, (tag, dict))
    return BY_TAG[tag].build(upgrade(values))


def _fields(record: Any, tag: str) -> Values:
    require(isinstance(record, Record) and record.tag == tag, f"it lacks its {tag}")
    return record.values


# The root of a model


def upgraded_root(root: Values, manifest: Mapping[str, Any], is_regression: bool) -> Values:
    """Give the root of an older incremental model today's fields."""
    layout = manifest.get("notes", {}).get("layout")
    if not root:  # every batch was forgotten
        empty = {"seed": 0, "log": Log(), "cache": {}, "notice": ""}
        return empty | {"schema": _schema(None, None, layout)} if layout else root
    try:
        if "shelf" in root:
            root = root | {"cache": root["shelf"], "ensemble": root["predictor"]}
            root["ledger"] = _ledger_of_1(root)
        ledger = _fields(root["ledger"], "ledger")
        rules = ledger["rules"] and _fields(ledger["rules"], "column-rules")
        schema = _schema(_fields(root["schema"], "schema"), rules, layout)
        entries = tuple(each and _batch_info(each, is_regression) for each in ledger["entries"])
    except (AttributeError, KeyError, TypeError) as error:
        raise ModelError(f"The model is damaged: its root is malformed ({error}).") from error
    log = Log(entries, ledger["forgotten"])
    return root | {
        "schema": schema,
        "log": log,
        "notice": NOTICE,
        "older_entries": ledger["entries"],
    }


def _ledger_of_1(root: Values) -> Record:
    def entry(info: Record) -> Record:
        old = _fields(info, "batch-info")
        known = {"name": old["name"], "key": f"batch-{old['digest']}", "held": old["held"]}
        sizes = {"n_rows": int(old["counts"].sum()), "n_pending": 0}
        return Record("entry", known | sizes | {"schema": root["schema"], "info": info})

    entries = tuple(info and entry(info) for info in _fields(root["log"], "log")["slots"])
    return Record("ledger", {"entries": entries, "rules": None, "forgotten": ()})


#: Format 2 kept only the text of a batch's warnings.
_FLAGS = {
    "accuracy collapsed": COLLAPSED,
    "unusual class shares": UNUSUAL_SHARES,
    "amounts in another unit": OTHER_UNIT,
}


def _batch_info(entry: Record, is_regression: bool) -> BatchInfo:
    old = _fields(entry, "entry")
    own = _fields(old["schema"], "schema")
    values = old | {
        "batch_key": old["key"] if old["held"] else "",
        "columns": own["names"],
        "inferred_kinds": own["kinds"],
    }
    if old["info"] is not None:
        info = _fields(old["info"], "batch-info")
        scores = _fields(info["scores"], "batch-scores")
        values |= {
            # The modular ensemble finds its stored validation rows in the cache under this key.
            "rows_key": f"batch-{info['digest']}" if old["key"].startswith("raw-") else "",
            # A batch without rows cannot get today's digest, so its row count identifies it.
            "digest": info["digest"] if old["held"] else "",
            "n_learned": int(info["counts"].sum()),
            "typical_size": float(info["size"]),
            "sketch": info["sketch"],
            "scores": scores["figures"],
            "warning": scores["warning"],
            "flags": tuple(f for text, f in _FLAGS.items() if text in (scores["warning"] or "")),
        }
        if not is_regression:
            weights = info["counts"] if info["masses"] is None else info["masses"]
            values |= {"classes": info["classes"], "counts": info["counts"]}
            values["class_weights"] = weights.astype(np.float64)
    return BY_TAG["batch-info"].build(values)


def upgraded_cache(cache: ArtifactCache, log: Log, is_regression: bool) -> ArtifactCache:
    """Wrap the stored batches of an older format, so that each is read as today's `Batch`."""
    cache = cache.copy()
    for info in log.held:
        if info.batch_key not in cache:
            continue
        if not info.batch_key.startswith("raw-"):
            change = partial(_batch_of_rows, info.inferred_kinds)
        elif is_regression and info.n_pending == info.n_rows:
            change = partial(_pending_regression_batch, info.n_rows)
        else:
            continue
        cache.artifacts[info.batch_key] = cache.artifacts[info.batch_key].changed_on_reading(change)
    return cache


def _batch_of_rows(kinds: tuple[Kind, ...], rows: Any) -> Any:
    """Format 1 stored only a batch's training rows."""
    return Batch(rows.table, kinds, rows.target) if isinstance(rows, Rows) else rows


def _pending_regression_batch(n_rows: int, batch: Batch) -> Batch:
    """Convert an unlabelled batch of format 2, which did not record that it was regression."""
    return replace(batch, target=RegressionTarget.pending(n_rows).weighted(batch.target.weights))


# The fingerprint

#: Format 2 digested these fields, in this order. It left out "spans".
_DIGESTED = {
    "adaptive-ensemble": "classes owners experts update update_share competence fixed shares "
    "finish",
    "modular-ensemble": "classes keys experts remembered blocks encoder combiner n_neighbors "
    "epsilon seed calibrated",
    "competence-set": "source keys rules encoder ends ids X losses right",
    "encoder": "n_columns dates pairs columns centres factors fills flagged bend curves categories",
    "category-code": "column levels n_indicators flags_blank shares",
    "probabilities": "frequencies class_weights",
    "amounts": "growth",
    "untrained": "",
}


def digested_fields(node: Mapping[str, Any], values: Values) -> list[Any]:
    """Decode a node of an older ensemble into the values that its fingerprint was made from."""
    tag, values = _as_format_2(node, values)
    if node.get("class") == "Blend":  # its "finish" is already one of today's objects
        values |= {"finish": [values["frequencies"], values["class_weights"]]}
    return [values[name] for name in _DIGESTED[tag].split()]


def fingerprint(model: Model, ensemble_fields: list[Any]) -> str:
    """Return the fingerprint that format 2 gave a model. Its predictions have not changed since."""
    log = model.log.learned
    learned = [
        [info.digest for info in log.between(*span)] for span in model.ensemble.spans.tolist()
    ]
    return digest(
        model.task.name, model.seed, model.schema.kinds, learned, plain_values(ensemble_fields)
    )


# Stored scores that cannot be computed again under max_batches


def with_evidence_kept(model: Model, root: Values, trainer: Any) -> Model:
    """Move the stored scores of the ensemble's weighting rules to today's cache keys.

    They cannot always be computed again, because `max_batches` may have deleted the batches of the
    experts that they were measured with.
    """
    if "older_entries" not in root or not isinstance(trainer, AdaptiveTrainer):
        return model
    if model.predicts_only or not model.log.has_expired:
        return model
    editor = LogEditor(model.log, model.schema, model.cache, model.seed, trainer.orderless)
    editor.describe_batches()
    infos = (entry and entry.values["info"] for entry in root["older_entries"])
    digests = [info.values["digest"] if info else "" for info in infos]
    cache = model.cache.copy()
    for position in range(len(editor.log.learned.batches)):
        for kind, trial in _stored_trials(cache, trainer, ",".join(digests[: position + 1])):
            cache[trainer.evidence_key(kind, editor.log.learned, position)] = trial
    return replace(model, cache=cache)


def _stored_trials(
    cache: ArtifactCache, trainer: AdaptiveTrainer, digests: str
) -> Iterator[tuple[str, Trial]]:
    recipes = [recipe and _identity(recipe) for recipe in (*trainer.families, trainer.long_run)]
    for max_rows in {trainer.max_rows, trainer.max_rows or 20_000}:
        if trial := cache.get("trial-" + digest(recipes[:-1], max_rows, digests)):
            yield "trial", Trial(_with_long_run_rule(trial.products, len(trainer.families)))
    for kind in ("probe", "trial"):
        if trial := cache.get(f"{kind}-" + digest(recipes, trainer.max_rows, digests)):
            yield kind, trial


def _identity(recipe: Recipe) -> str:
    """Return the identity that a recipe had in formats 1 and 2."""
    if isinstance(recipe, BoostedRecipe):
        return "stacked-1" if recipe.networks else "boosted-1"
    known = {
        ForestRecipe: "29ab18dc2772350eeff4019f9452833e",
        NetworksRecipe: "f9f65eaa8600985ad14cea2a0d96be76",
    }
    return known.get(type(recipe)) or recipe.identity


def _with_long_run_rule(products: np.ndarray, n_families: int) -> np.ndarray:
    """Add scores for the rule that trusts only the long-run expert, which format 1 lacked.

    They are the mean scores of the rules that trust an expert of all batches.
    """
    for axis in (0, 1):
        past = products.take(range(-n_families, 0), axis).mean(axis, keepdims=True)
        products = np.concatenate([products, past], axis)
    return products


# The columns

_OLDER_ROLES = {"label": "target", "weight": "weight", "id": "id", "unused": "unused"}


def _schema(
    schema_fields: dict[str, Any] | None,
    column_rules_fields: dict[str, Any] | None,
    layout_json: dict[str, Any] | None,
) -> Schema:
    """Join the three descriptions of columns that formats 1 and 2 stored.

    The stored schema lists the features. The column rules (format 2) hold what was declared in
    Python. The layout, from the manifest's notes, holds how the command line read files.
    """
    try:
        schema = _schema_of_layout(layout_json) if layout_json else None
        if schema_fields is not None:
            schema = _with_older_features(schema, schema_fields)
        schema = _with_older_rules(schema or Schema(()), column_rules_fields or {})
    except (KeyError, TypeError, AttributeError):
        raise ModelError(
            "The model is damaged: its description of the columns is malformed."
        ) from None
    for column in schema.columns:
        column.check()
    schema.check()
    return schema


def _schema_of_layout(layout: dict[str, Any]) -> Schema:
    def columns() -> Iterator[Column]:
        for fields in layout["columns"]:
            role, kind = _OLDER_ROLES.get(fields["kind"], "feature"), fields["kind"]
            if role == "target":
                kind = "number" if layout.get("task") == "regression" else "category"
            elif role != "feature":
                kind = "number" if role == "weight" else "blank"
            changes = {"role": role, "kind": kind, "aliases": tuple(fields.get("aliases", ()))}
            if fields.get("remark") == "as asked":
                changes |= {"remark": "", "declared_by": USER}
            yield Column(**fields | changes)

    rules = {name: value for name, value in layout.items() if name not in ("columns", "task")}
    rules["blank"] = tuple(rules["blank"])
    return Schema(tuple(columns()), from_file=True, **rules)


def _with_older_features(layout: Schema | None, fields: dict[str, Any]) -> Schema:
    """Take the features from the stored schema, which also followed changes made in Python."""
    names, aliases = fields["names"], dict(fields.get("aliases", ()))
    if layout is None or not any(map(layout.column, [*names, *aliases])):
        unused = (Column(name, "unused", declared_by=USER) for name in fields.get("given") or names)
        layout = Schema(tuple(unused), fields["named"])
    columns, in_layout = {}, {column.name for column in layout.columns}
    for column in layout.columns:
        if column.is_feature and column.name not in names:
            if (name := aliases.get(column.name, "")) in names and name not in in_layout:
                column = replace(column, name=name)
            elif layout.named:
                continue
            else:
                column = column.with_role("unused", USER)
        columns[column.name] = column
    for rank, (name, kind) in enumerate(zip(names, fields["kinds"], strict=True)):
        column = columns.get(name) or Column(name)
        if not column.is_feature or kind != column.kind:
            column = column.with_role("feature").with_kind(kind)
        others = {*column.aliases, *(alias for alias, to in aliases.items() if to == name)}
        columns[name] = replace(column, rank=rank, aliases=tuple(sorted(others - {name})))
    if (name := fields.get("id_column")) is not None:
        columns[name] = columns.get(name, Column(name)).with_role("id")
    return replace(layout, columns=tuple(columns.values()))


def _with_older_rules(schema: Schema, rules: dict[str, Any]) -> Schema:
    declared = dict.fromkeys(rules.get("codes", ()), "categorical_features")
    declared |= dict.fromkeys(rules.get("kinds", ()), USER)
    changed = [c.with_kind(c.kind, declared[c.name]) for c in schema.features if c.name in declared]
    dropped = [name for name in rules.get("dropped", ()) if schema.column(name) is None]
    changed += [Column(name, "unused", declared_by=USER) for name in dropped]
    settings = {"categorical_features": rules.get("codes_from"), "id_column": schema.id_column}
    known = tuple((name, text) for name, text in settings.items() if text not in (None, "None"))
    return replace(schema.with_columns(changed), settings=known)


def single_table_root(root: Values) -> Values:
    """Give the root of an older `NetworkClassifier` or `DBNNEClassifier` today's schema."""
    return root and root | {"schema": _schema(_fields(root.get("schema"), "schema"), None, None)}


# A Ringwise estimator inside a user's own estimator, which skops stored by module and class

_ESTIMATOR_MODULES = {
    "ringwise.incremental.adaptive": "ringwise.estimators.adaptive_classifier",
    "ringwise.incremental.modular": "ringwise.estimators.modular_classifier",
    "ringwise.incremental.baselines.learnpp": "ringwise.baselines.learnpp",
    "ringwise.incremental.baselines.minmax": "ringwise.baselines.minmax",
    "ringwise.incremental.baselines.retraining": "ringwise.baselines.retraining",
    "ringwise.estimators.adaptive.classifier": "ringwise.estimators.adaptive_classifier",
    "ringwise.estimators.adaptive.regressor": "ringwise.estimators.adaptive_regressor",
    "ringwise.estimators.modular.classifier": "ringwise.estimators.modular_classifier",
}
#: Objects from these packages are upgraded. The others, such as estimators, are loaded as they are.
_UPGRADED_PACKAGES = ("incremental", "batches", "estimators", "experts", "tables")


def load_estimator(data: bytes, load: Callable[[bytes], Any]) -> Any:
    """Load a user's estimator with `load`, and upgrade the Ringwise objects within it."""
    return _without_stand_ins(load(_with_new_addresses(data)), {})


def _with_new_addresses(data: bytes) -> bytes:
    """Point the Ringwise classes in a skops file at today's modules, or at stand-ins."""

    def readdress(node: dict[str, Any]) -> dict[str, Any]:
        module = node.get("__module__")
        if module in _ESTIMATOR_MODULES:
            node["__module__"] = _ESTIMATOR_MODULES[module]
        elif str(module).startswith(tuple(f"ringwise.{each}." for each in _UPGRADED_PACKAGES)):
            node["__module__"], node["__class__"] = __name__, f"Former{node['__class__']}"
        return node

    with ZipFile(BytesIO(data)) as old, ZipFile(buffer := BytesIO(), "w") as new:
        schema = json.dumps(json.loads(old.read("schema.json"), object_hook=readdress)).encode()
        for name in old.namelist():
            new.writestr(name, schema if name == "schema.json" else old.read(name))
    return buffer.getvalue()


class _Former:
    """Stands in for an older class while skops loads it. `_without_stand_ins` replaces it."""


def __getattr__(name: str) -> type:
    """Let skops import the stand-ins that `_with_new_addresses` names."""
    if not name.startswith("Former"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return type(name, (_Former,), {})


def _without_stand_ins(value: Any, done: dict[int, Any]) -> Any:
    """Replace every stand-in within a loaded estimator. `done` has the objects already seen."""
    if id(value) in done:
        return done[id(value)][1]
    done[id(value)] = value, value
    inner = partial(_without_stand_ins, done=done)
    result = value
    if isinstance(value, _Former):
        fields = {name: inner(each) for name, each in vars(value).items()}
        result = _nested(type(value).__name__.removeprefix("Former"), fields)
    elif isinstance(value, dict):
        value.update({key: inner(each) for key, each in value.items()})
    elif isinstance(value, list):
        value[:] = map(inner, value)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        for position in np.ndindex(value.shape):
            value[position] = inner(value[position])
    elif type(value) is tuple:
        result = tuple(map(inner, value))
    elif hasattr(value, "__dict__") and not callable(value):
        inner(attributes := vars(value))
        for name, each in attributes.items():
            if isinstance(each, Record) and each.tag == "schema":
                attributes[name] = _schema(each.values, None, None)
        if isinstance(attributes.get("_state"), Model):
            attributes["_model"] = attributes.pop("_state")
    done[id(value)] = value, result
    return result


def _nested(name: str, values: Values) -> Any:
    """Build an object from its attributes. Some classes have the same name in both formats."""
    if name in ("Artifact", "Entry") and "value" in values:
        return Artifact(values["value"])
    if name in ("ArtifactCache", "Shelf"):
        return ArtifactCache(values.get("artifacts") or values.get("entries", {}))
    if name in ("Classification", "Regression"):
        return REGRESSION if name == "Regression" else CLASSIFICATION
    if name == "Foreign":
        return Foreign(values["estimator"])
    if name == "State":
        return _nested_model(values)
    if name in _FORMAT_1:  # attributes that are there already show format 2, and take precedence
        tag, upgrade = _FORMAT_1[name]
        return _from_format_2(tag, upgrade(values) | values)
    if name in ("TrackRecord", "ValidationSet", "Vocabulary"):  # cached values, made again on use
        return None
    return _from_format_2(re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower(), values)


def _nested_model(values: Values) -> Model:
    task = values.get("task", CLASSIFICATION)
    root = upgraded_root(values, {}, task is REGRESSION)
    orderless = isinstance(root["ensemble"], AdaptiveEnsemble)
    return Model(
        task,
        Projection(root["schema"], root["seed"], orderless),
        root["log"],
        upgraded_cache(root["cache"], root["log"], task is REGRESSION),
        root["ensemble"],
        root.get("summary"),
        root["declared"],
        root.get("positive"),
        notice=NOTICE,
    )
