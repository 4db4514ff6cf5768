"""Any scikit-learn classifier as the expert, on a frame with text and blanks, saved and loaded."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier

import ringwise

random = np.random.default_rng(0)


def site(name, n_rows=300):
    heat = random.normal(60, 10, n_rows)
    alloy = random.choice(["steel", "brass", f"{name} special"], n_rows)
    measured = np.where(random.random(n_rows) < 0.1, np.nan, heat)
    outcome = np.where(heat + 10 * (alloy == "brass") > 68, "cracked", "sound")
    return pl.DataFrame({"heat": measured, "alloy": alloy}), outcome


model = ringwise.ModularClassifier(HistGradientBoostingClassifier(max_iter=30), random_state=0)
for name in ("Leeds", "Lyon", "Lund"):
    model.partial_fit(*site(name), batch=name)
print(model.history_)

ringwise.save(model, "castings")
# Loading an estimator of your own can run code, so it has to be asked for.
model = ringwise.load("castings", trust=True)
print(model.explain(pl.DataFrame({"heat": [66.0, None], "alloy": ["brass", "tin"]})))
