"""A part as bytes: an uncompressed `.npz` archive of plain arrays, and a JSON tree joining them.

Only the classes in `CLASSES` can be stored. Their names and fields are the format: to change one,
raise `folder.FORMAT` and migrate. Reading builds nothing else, runs no code from the file, and
calls each object's `check`.
"""

import json
from collections.abc import Callable
from dataclasses import fields
from io import BytesIO
from threading import RLock
from typing import Any
from zipfile import ZIP_STORED, BadZipFile

import numpy as np

from ringwise.exceptions import ModelError, require
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.forest import Forest
from ringwise.experts.learners import Constant, Foreign, Linear, Networks
from ringwise.experts.rows import Rows
from ringwise.experts.svm import Svm
from ringwise.incremental.blend import Blend
from ringwise.incremental.log import Log, Record, Slot
from ringwise.incremental.panel import Panel, Strip
from ringwise.incremental.recall import Recall, Trial
from ringwise.incremental.shelf import Entry
from ringwise.neural.training import Network
from ringwise.store import foreign
from ringwise.tables.encoder import CategoryCode, Encoder
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

CLASSES = {
    kind.__name__: kind
    for kind in (
        *(Schema, Table, Rows, Log, Slot, Record, Encoder, CategoryCode),
        *(Expert, HeldOut, Constant, Forest, Linear, Network, Networks, Svm),
        *(Blend, Recall, Trial, Panel, Strip),
    )
}

#: An array of up to this many items stands in the tree itself, which reads faster.
_INLINE_ITEMS = 256
# NumPy parses an array's header with `ast`, which Python 3.11 does not make safe for threads.
_READING = RLock()
_CHECKED_TYPES = {*CLASSES.values(), np.ndarray, int, float, bool, str}


def dumps(value: Any, store_entry: Callable[[Entry], str]) -> bytes:
    """Encode a part. An entry within it is stored by `store_entry`, which gives its checksum."""
    arrays: dict[str, Any] = {}

    def member(array: np.ndarray) -> str:
        arrays[name := f"a{len(arrays)}"] = np.ascontiguousarray(array)
        return name

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            if item.size > _INLINE_ITEMS:
                return {"array": member(item)}
            return {"items": item.ravel().tolist(), "dtype": item.dtype.str, "shape": item.shape}
        if isinstance(item, tuple | list):
            return [encode(element) for element in item]
        if isinstance(item, dict):
            return {"dict": {key: encode(element) for key, element in item.items()}}
        if isinstance(item, Entry):
            return {"part": store_entry(item)}
        if isinstance(item, Foreign):
            return {"skops": member(np.frombuffer(foreign.dumps(item.estimator), np.uint8))}
        if type(item) in _CLASS_NAMES:
            values = {field.name: encode(getattr(item, field.name)) for field in fields(item)}
            return {"class": _CLASS_NAMES[type(item)], "fields": values}
        return item.item() if isinstance(item, np.generic) else item

    tree, buffer = json.dumps(encode(value), separators=(",", ":")).encode(), BytesIO()
    np.savez(buffer, allow_pickle=False, tree=np.frombuffer(tree, np.uint8), **arrays)
    return buffer.getvalue()


_CLASS_NAMES = {kind: name for name, kind in CLASSES.items()}


def loads(data: bytes, read_entry: Callable[[str], Entry], trust: bool) -> Any:
    """Decode and validate a part."""

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(decode, item))
        if not isinstance(item, dict):
            return item
        if "items" in item:
            return _plain(np.array(item["items"], dtype=item["dtype"]).reshape(item["shape"]))
        if "array" in item:
            return _plain(archive[item["array"]])
        if "dict" in item:
            return {key: decode(element) for key, element in item["dict"].items()}
        if "part" in item:
            return read_entry(item["part"])
        if "skops" in item:
            return Foreign(foreign.loads(archive[item["skops"]].tobytes(), trust))
        values = {name: decode(element) for name, element in item["fields"].items()}
        return _built(CLASSES[item["class"]], values)

    try:
        with _READING, np.load(BytesIO(data), allow_pickle=False) as archive:
            stored = all(info.compress_type == ZIP_STORED for info in archive.zip.infolist())
            require(stored, "a part is compressed")  # and so could unpack to any size
            return decode(json.loads(archive["tree"].tobytes()))
    except ModelError:
        raise
    except _MALFORMED as error:
        raise ModelError(f"The model is damaged: a part is malformed ({error}).") from error


_MALFORMED = (
    *(ArithmeticError, AttributeError, BadZipFile, EOFError, LookupError),
    *(MemoryError, RecursionError, TypeError, ValueError),
)


def _plain(array: np.ndarray) -> np.ndarray:
    require(array.dtype.kind in "biufU", "an array holds neither numbers nor text")
    return np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("="))


def _built(kind: Any, values: dict[str, Any]) -> Any:
    built = kind(**values)
    for field in fields(kind):
        if field.type in _CHECKED_TYPES:
            fits = type(getattr(built, field.name)) is field.type
            require(fits, f"the {field.name} of a {kind.__name__} is of the wrong type")
    # A learner's check needs its widths, so it is called by the expert that holds it.
    if hasattr(built, "check") and kind not in (Constant, Forest, Linear, Network, Networks, Svm):
        built.check()
    return built
