"""Retrain tuned LightGBM with lag features: TABLE OUT ANALYST ENTITIES SEASON CHECKPOINT...

The table and the output are those of `tuned.py`. ANALYST is the path of `analyst.py`, which makes
the features. ENTITIES names columns, with commas between. SEASON is the periods in a year, or 0.
"""

import runpy
import sys
import time

import numpy as np
import pandas as pd
import tuned

MOST_CATEGORIES = 255


def main(table, out, analyst, entities, season, *checkpoints):
    history, entities = runpy.run_path(analyst)["history"], entities.split(",")
    frame = pd.read_parquet(table)
    periods, y = frame.pop("period").to_numpy(), frame.pop("last").to_numpy()
    frame[entities], results = frame[entities].astype(str), {}
    left_out = [name for name in entities if frame[name].nunique() > MOST_CATEGORIES]
    for step in map(int, checkpoints):
        X, t, truth = (each[periods <= step] for each in (frame, periods, y))
        first = step - 1 - (np.sum(t == step - 1) <= tuned.SMALL_PERIOD)
        start = time.process_time()
        lags = history(X, truth, t, entities, season=int(season))
        X = tuned.prepared(X.drop(columns=left_out).join(lags))
        predict = tuned.lightgbm(X[t < step], truth[t < step], t[t < step] >= first)
        results[f"seconds {step}"] = time.process_time() - start
        results[f"answers {step}"] = predict(X[t == step])
    np.savez(out, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
