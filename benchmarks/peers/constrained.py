"""Retrain tuned LightGBM under constraints: METHOD TABLE OUT CHECKPOINT...

The table and the output are those of `tuned.py`. A column whose name ends in "+" is increasing, and
one whose name ends in "-" is decreasing. METHOD is monotone; or poisson, for counts with an offset
of the logarithm of the column `exposure`.
"""

import sys
import time

import numpy as np
import pandas as pd
import tuned
from lightgbm import LGBMRegressor, early_stopping


def monotone(X, y, newest, exposure, signs):
    model = tuned.stopped_lightgbm(X, y, newest, monotone_constraints=signs)[1].fit(X, y)
    return lambda rows, exposure: tuned.answer(model, rows)


def poisson(X, y, newest, exposure, signs):
    """LightGBM fits no intercept beside an offset, so the offset includes the overall rate."""
    settings = {**tuned.LIGHTGBM, "objective": "poisson", "monotone_constraints": signs}
    rate = y.sum() / exposure.sum()
    offset = np.log(rate * exposure)
    trial = LGBMRegressor(n_estimators=1_000, **settings).fit(
        X[~newest],
        y[~newest],
        init_score=offset[~newest],
        eval_X=X[newest],
        eval_y=y[newest],
        eval_init_score=[offset[newest]],
        callbacks=[early_stopping(tuned.PATIENCE, verbose=False)],
    )
    rounds = max(trial.best_iteration_, tuned.LEAST_ROUNDS)
    model = LGBMRegressor(n_estimators=rounds, **settings).fit(X, y, init_score=offset)
    return lambda rows, exposure: rate * exposure * model.predict(rows)


def main(method, table, out, *checkpoints):
    frame = pd.read_parquet(table)
    periods, y = frame.pop("period").to_numpy(), frame.pop(frame.columns[-1]).to_numpy()
    exposure = frame.pop("exposure").to_numpy() if method == "poisson" else np.ones(len(y))
    X, results, signs = tuned.prepared(frame), {}, []
    for name in frame:  # a date becomes several columns
        signs += [{"+": 1, "-": -1}.get(name[-1], 0)] * tuned.prepared(frame[[name]]).shape[1]
    for step in map(int, checkpoints):
        past, now = periods < step, periods == step
        first = step - 1 - (np.sum(periods == step - 1) <= tuned.SMALL_PERIOD)
        start = time.process_time()
        predict = globals()[method](X[past], y[past], periods[past] >= first, exposure[past], signs)
        results[f"seconds {step}"] = time.process_time() - start
        results[f"answers {step}"] = predict(X[now], exposure[now])
    np.savez(out, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
