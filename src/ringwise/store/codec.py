"""Encoding a part as an uncompressed `.npz` archive: plain arrays, and JSON that refers to them.

Only the types that `format` lists can be stored. Reading builds nothing else, and runs no code
from the file.
"""

import json
from collections.abc import Callable, Iterable
from io import BytesIO
from threading import RLock
from typing import Any
from zipfile import ZIP_STORED, BadZipFile

import numpy as np

from ringwise.exceptions import ModelError, require
from ringwise.experts.learners import Foreign
from ringwise.log.cache import Artifact
from ringwise.store import foreign, format, legacy

#: An array of up to this many items is written into the JSON, where it is faster to read.
_INLINE_ITEMS = 256
# NumPy parses an array's header with `ast`, which Python 3.11 does not make safe for threads.
_READING = RLock()


def dumps(value: Any, store_artifact: Callable[[Artifact], str]) -> bytes:
    """Encode a part. `store_artifact` stores an artifact within it, and returns the checksum."""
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
            return item if _is_text(item) else [encode(element) for element in item]
        if isinstance(item, dict):
            return {"dict": {key: encode(element) for key, element in item.items()}}
        if isinstance(item, Artifact):
            return {"part": store_artifact(item)}
        if isinstance(item, Foreign):
            return {"estimator": member(np.frombuffer(foreign.dumps(item.estimator), np.uint8))}
        if stored := format.BY_TYPE.get(type(item)):
            values = {name: encode(value) for name, value in stored.values(item).items()}
            return {"type": stored.tag, "fields": values}
        return item.item() if isinstance(item, np.generic) else item

    tree, buffer = json.dumps(encode(value), separators=(",", ":")).encode(), BytesIO()
    np.savez(buffer, allow_pickle=False, tree=np.frombuffer(tree, np.uint8), **arrays)
    arrays.clear()  # frees them now: the closure `encode` is a reference cycle that holds them
    return buffer.getvalue()


def loads(
    data: bytes,
    read_artifact: Callable[[str], Artifact],
    trust: bool,
    build_older: Callable[[Any, Any], Any] = legacy.build,
) -> Any:
    """Decode and validate a part. `build_older` makes the objects of an earlier format."""

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(item if _is_text(item) else map(decode, item))
        if not isinstance(item, dict):
            return item
        if "items" in item:
            return _plain(np.array(item["items"], dtype=item["dtype"]).reshape(item["shape"]))
        if "array" in item:
            return _plain(archive[item["array"]])
        if "dict" in item:
            return {key: decode(element) for key, element in item["dict"].items()}
        if "part" in item:
            return read_artifact(item["part"])
        if "fields" not in item:
            ((kind, name),) = item.items()
            return Foreign(foreign.loads(archive[name].tobytes(), trust, kind != "estimator"))
        values = {name: decode(element) for name, element in item["fields"].items()}
        if "type" in item:
            return format.BY_TAG[item["type"]].build(values)
        return build_older(item, values)

    try:
        with _READING, np.load(BytesIO(data), allow_pickle=False) as archive:
            stored = all(info.compress_type == ZIP_STORED for info in archive.zip.infolist())
            require(stored, "a part is compressed")  # it could unpack to any size
            return decode(json.loads(archive["tree"].tobytes()))
    except ModelError:
        raise
    except _MALFORMED as error:
        raise ModelError(f"The model is damaged: a part is malformed ({error}).") from error


_MALFORMED = (
    *(ArithmeticError, AttributeError, BadZipFile, EOFError, LookupError),
    *(MemoryError, RecursionError, TypeError, ValueError),
)


def _is_text(items: Iterable[Any]) -> bool:
    """Return whether all items are strings. A long list of ids then needs no call per item."""
    return set(map(type, items)) == {str}


def _plain(array: np.ndarray) -> np.ndarray:
    require(array.dtype.kind in "biufU", "an array holds neither numbers nor text")
    return np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("="))
