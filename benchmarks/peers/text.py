"""Retrain a peer on a table with text: METHOD TABLE OUT ANALYST TEXTS CHECKPOINT...

The table and the output are those of `tuned.py`. ANALYST is the path of `analyst.py`, and TEXTS
names the text columns, with commas between. METHOD is lightgbm, logistic, skrub or catboost.
The output also holds the processor time to predict one row from its raw text.
"""

import runpy
import sys
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
import tuned
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

TIMED_ROWS = 10_000


def analyst_columns(analyst, column, y):
    """Return the analyst's columns for training rows, and a function that makes them for others.

    `analyst.text` does not return its fitted steps, so they are recorded as it creates them.
    """
    names, steps = analyst.__globals__, {}

    def recording(name):
        kind = names[name]
        return lambda *given, **settings: steps.setdefault(name, kind(*given, **settings))

    with patch.dict(names, {n: recording(n) for n in ("TfidfVectorizer", "Ridge", "TruncatedSVD")}):
        known = np.arange(len(y) + 1) < len(y)  # it needs one row to predict
        made = analyst(pd.concat([column, column[:1]]), np.append(y, y[0]), known)[:-1]

    def transform(cells):
        words = cells.fillna("").astype(str).to_numpy()
        counts = steps["TfidfVectorizer"].transform(words)
        scores, components = steps["Ridge"].predict(counts), steps["TruncatedSVD"].transform(counts)
        return np.c_[components, scores, [len(each) for each in words]]

    return made.to_numpy(), transform


def joined(others, blocks):
    columns = pd.DataFrame(np.hstack(blocks), index=others.index).add_prefix("text ")
    return others.join(columns)


def lightgbm(X, y, newest, texts, analyst):
    made, transforms = zip(*(analyst_columns(analyst, X[n], y) for n in texts), strict=True)
    predict = tuned.lightgbm(joined(X.drop(columns=texts), made), y, newest)

    def from_raw(rows):
        blocks = [transform(rows[n]) for n, transform in zip(texts, transforms, strict=True)]
        return predict(joined(rows.drop(columns=texts), blocks))

    return from_raw


def logistic(X, y, newest, texts, analyst):
    """Fit on the first text alone, with the strength of the penalty chosen on the newest period."""

    def fitted(strength, rows):
        tfidf = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True)
        steps = make_pipeline(tfidf, LogisticRegression(C=strength, max_iter=300))
        return steps.fit(words[rows], y[rows])

    words = X[texts[0]].fillna("")
    best = max((3, 10), key=lambda each: fitted(each, ~newest).score(words[newest], y[newest]))
    model = fitted(best, np.ones(len(y), bool))
    return lambda rows: model.predict_proba(rows[texts[0]].fillna(""))


def skrub(X, y, newest, texts, analyst):
    from skrub import tabular_pipeline

    def raw(rows):
        return rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))

    model = tabular_pipeline("classifier" if tuned.is_classes(y) else "regressor").fit(raw(X), y)
    return lambda rows: tuned.answer(model, raw(rows))


def catboost(X, y, newest, texts, analyst):
    def filled(rows):
        return rows.fillna(dict.fromkeys(texts, ""))

    with patch.dict(tuned.CATBOOST, text_features=texts):
        predict = tuned.catboost(filled(X), y, newest)
    return lambda rows: predict(filled(rows))


def main(method, table, out, analyst, texts, *checkpoints):
    frame, texts = pd.read_parquet(table), texts.split(",")
    periods, y = frame.pop("period").to_numpy(), frame.pop(frame.columns[-1]).to_numpy()
    X, results = tuned.prepared(frame.drop(columns=texts)).join(frame[texts]), {}
    analyst = runpy.run_path(analyst)["text"]
    for step in map(int, checkpoints):
        past = periods < step
        first = step - 1 - (np.sum(periods == step - 1) <= tuned.SMALL_PERIOD)
        start = time.process_time()
        predict = globals()[method](X[past], y[past], periods[past] >= first, texts, analyst)
        results[f"seconds {step}"] = time.process_time() - start
        results[f"answers {step}"] = predict(X[periods == step])
        start = time.process_time()
        predict(X[-TIMED_ROWS:])
        results[f"seconds a row {step}"] = (time.process_time() - start) / len(X[-TIMED_ROWS:])
        np.savez(out, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
