"""ringwise compile"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from ringwise.cli.printing import progress, say

_ROWS, _ENTITIES = 1_100, 275


def compile() -> None:
    """Compile the numerical kernels for this machine, so that no later command waits for that.

    Installing Ringwise from source already compiles them, for the processor that installs it. You
    need this command only if Ringwise will run on another kind of processor, as an image may, or
    after an upgrade of Numba.

    To build an image for many kinds of x86 processor, set both NUMBA_CPU_NAME=x86-64-v3 and
    NUMBA_CPU_FEATURES="" when you run this command and when you run the image. The machine code is
    stored in the package, or in NUMBA_CACHE_DIR if that is set. Either may be read-only afterwards.
    """
    jobs = _jobs()
    with warnings.catch_warnings(action="ignore"), progress("Compiling", len(jobs)) as advance:
        for job in jobs:
            job()
            advance()
    say("The kernels are compiled.")


def _jobs() -> list[Callable[[], object]]:
    """List small training runs that together call every kernel."""
    import numpy as np

    import ringwise
    from ringwise.ensembles.modular.combiners import COMBINERS

    random, rows = np.random.default_rng(0), np.arange(_ROWS)
    amounts, codes = random.normal(size=_ROWS), random.integers(3, size=_ROWS)
    X = {"amount": np.where(codes, amounts, np.nan), "kind": np.array(list("abc"))[codes]}
    X["note"] = np.array(["no reply", "asked for help", "paid late"])[codes]
    y, halves = amounts + random.normal(size=_ROWS) > 0, 2 * rows // _ROWS

    def classify(model: Any, X: dict[str, Any], batches: np.ndarray = halves) -> None:
        model.fit(X, y, batches).explain(X)
        model.reasons({name: values[:2] for name, values in X.items()})

    def regress() -> None:
        model = ringwise.AdaptiveRegressor(text_features=["note"]).fit(X, amounts + codes, halves)
        model.predict_interval(X)
        model.reasons(X)

    classifiers = [
        *(ringwise.AdaptiveClassifier(expert) for expert in (None, "linear")),
        *(ringwise.ModularClassifier(combiner=combiner) for combiner in COMBINERS),
    ]
    with_lags = ringwise.AdaptiveClassifier(entity_columns=["entity"])
    return [
        *(partial(classify, model, X) for model in classifiers),
        partial(classify, with_lags, X | {"entity": rows % _ENTITIES}, rows // _ENTITIES),
        regress,
        lambda: ringwise.DBNNEClassifier(n_estimators=2).fit(X, y).predict(X),
    ]
