"""Estimators that have no plain-array form. They go through skops, and need the user's trust."""

from typing import Any

from ringwise.exceptions import ModelError, option


def dumps(estimator: Any) -> bytes:
    from skops import io

    try:
        return io.dumps(estimator)
    except (io.exceptions.UnsupportedTypeException, TypeError, AttributeError) as error:
        raise ModelError(f"{type(estimator).__name__} cannot be stored: {error}") from error


def loads(data: bytes, trust: bool) -> Any:
    if not trust:
        raise ModelError(
            "The model holds an estimator that is not built in, and loading it can run code. If "
            f"you trust the folder, pass {option('trust=True')}."
        )
    from skops import io

    try:
        return io.loads(data, trusted=io.get_untrusted_types(data=data))
    except (ImportError, AttributeError) as error:
        raise ModelError(f"The model's own estimator cannot be imported: {error}.") from error
