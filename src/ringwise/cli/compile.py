"""ringwise compile"""

import warnings

from ringwise.cli.printing import progress, say


def compile() -> None:
    """Compile all kernels now, so that no later command waits for that.

    Run it once when you build an image or a shared install. The machine code is stored in the
    package, or in NUMBA_CACHE_DIR if that is set. Either may be read-only afterwards.

    The code fits only the kind of processor that compiled it. For an image that runs on other
    kinds, set both NUMBA_CPU_NAME=x86-64-v3 and NUMBA_CPU_FEATURES="" when you build and run it.
    """
    import numpy as np

    import ringwise
    from ringwise.ensembles.modular.combiners import COMBINERS

    random = np.random.default_rng(0)
    amounts, codes = random.normal(size=1_100), random.integers(3, size=1_100)
    X = {"amount": np.where(codes, amounts, np.nan), "kind": np.array(list("abc"))[codes]}
    X["note"] = np.array(["no reply", "asked for help", "paid late"])[codes]
    y, batches = amounts + random.normal(size=1_100) > 0, np.arange(1_100) // 550
    classifiers = [
        *(ringwise.AdaptiveClassifier(expert) for expert in (None, "linear")),
        *(ringwise.ModularClassifier(combiner=combiner) for combiner in COMBINERS),
    ]
    with warnings.catch_warnings(action="ignore"), progress("Compiling", 8) as advance:
        for model in classifiers:
            model.fit(X, y, batches).explain(X)
            model.reasons({name: values[:2] for name, values in X.items()})
            advance()
        regressor = ringwise.AdaptiveRegressor(text_features=["note"]).fit(
            X, amounts + codes, batches
        )
        regressor.predict_interval(X)
        regressor.reasons(X)
        advance()
        ringwise.DBNNEClassifier(n_estimators=2).fit(X, y).predict(X)
        advance()
    say("The kernels are compiled.")
