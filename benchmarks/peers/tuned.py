"""Retrain tuned boosting at each checkpoint of a dated table: METHOD TABLE OUT CHECKPOINT...

The Parquet table has `period`, the columns, and last `class` (codes) or `target`. The answers
go to an .npz file with the processor time of one retraining, on one thread.
METHOD is lightgbm or catboost; or, for intervals around amounts, quantiles or conformal.
"""

import sys
import time

import numpy as np
import pandas as pd

LIGHTGBM = {
    "learning_rate": 0.05,
    "num_leaves": 31,
    "min_child_samples": 40,
    "colsample_bytree": 0.6,
    "subsample": 0.8,
    "subsample_freq": 1,
    "reg_lambda": 5,
    "cat_smooth": 30,
    "cat_l2": 30,
    "n_jobs": 1,
    "random_state": 0,
    "verbose": -1,
}
CATBOOST = {
    "learning_rate": 0.1,
    "max_ctr_complexity": 1,
    "thread_count": 1,
    "random_seed": 0,
    "verbose": False,
    "allow_writing_files": False,
}
PATIENCE, LEAST_ROUNDS, SMALL_PERIOD = 30, 20, 1_500
COVERAGES = (0.8, 0.9)


def prepared(X):
    """Do what a careful analyst does: text as categories, and a date as four numbers."""
    columns = {}
    for name, cells in X.items():
        if pd.api.types.is_datetime64_any_dtype(cells):
            columns[name] = (cells - pd.Timestamp(0)).dt.days
            for part in ("month", "day_of_week", "hour"):
                columns[f"{name} {part}"] = getattr(cells.dt, part)
        elif pd.api.types.is_numeric_dtype(cells):
            columns[name] = cells.astype(float)
        else:
            columns[name] = cells.astype("category")
    return pd.DataFrame(columns).set_axis([f"x{i}" for i in range(len(columns))], axis=1)


def is_classes(y):
    return y.dtype.kind == "i"


def answer(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def stopped_lightgbm(X, y, newest, **settings):
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    kind = LGBMClassifier if is_classes(y) else LGBMRegressor
    trial = kind(n_estimators=1_000, **LIGHTGBM, **settings).fit(
        X[~newest],
        y[~newest],
        eval_X=X[newest],
        eval_y=y[newest],
        callbacks=[early_stopping(PATIENCE, verbose=False)],
    )
    rounds = max(trial.best_iteration_, LEAST_ROUNDS)
    return trial, kind(n_estimators=rounds, **LIGHTGBM, **settings)


def lightgbm(X, y, newest):
    model = stopped_lightgbm(X, y, newest)[1].fit(X, y)
    return lambda rows: answer(model, rows)


def catboost(X, y, newest):
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(X.select_dtypes("category"))

    def filled(rows):
        return rows.assign(**{name: rows[name].cat.codes for name in text})

    kind, X = CatBoostClassifier if is_classes(y) else CatBoostRegressor, filled(X)
    trial = kind(iterations=500, cat_features=text, **CATBOOST).fit(
        X[~newest], y[~newest], eval_set=(X[newest], y[newest]), early_stopping_rounds=PATIENCE
    )
    rounds = max(trial.get_best_iteration() + 1, LEAST_ROUNDS)
    model = kind(iterations=rounds, cat_features=text, **CATBOOST).fit(X, y)
    return lambda rows: answer(model, filled(rows))


def quantiles(X, y, newest):
    """Return intervals of shape (n_rows, 2, len(COVERAGES)), from a model for each end."""
    ends = [(1 + side * coverage) / 2 for side in (-1, 1) for coverage in COVERAGES]
    models = [
        stopped_lightgbm(X, y, newest, objective="quantile", alpha=end)[1].fit(X, y) for end in ends
    ]
    return lambda rows: np.sort(
        np.column_stack([model.predict(rows) for model in models]).reshape(len(rows), 2, -1), axis=1
    )


def conformal(X, y, newest):
    """Return MAPIE's split intervals, which take their errors from the newest period."""
    from mapie.regression import SplitConformalRegressor

    model = stopped_lightgbm(X, y, newest)[0]
    split = SplitConformalRegressor(model, confidence_level=COVERAGES, prefit=True)
    split.conformalize(X[newest], y[newest])
    return lambda rows: split.predict_interval(rows)[1]


def main(method, table, out, *checkpoints):
    frame = pd.read_parquet(table)
    periods, y = frame.pop("period").to_numpy(), frame.pop(frame.columns[-1]).to_numpy()
    X, results = prepared(frame), {}
    for step in map(int, checkpoints):
        past = periods < step
        first = step - 1 - (np.sum(periods == step - 1) <= SMALL_PERIOD)
        start = time.process_time()
        predict = globals()[method](X[past], y[past], periods[past] >= first)
        results[f"seconds {step}"] = time.process_time() - start
        results[f"answers {step}"] = predict(X[periods == step])
    np.savez(out, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
