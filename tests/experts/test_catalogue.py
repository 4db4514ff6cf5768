import subprocess
import sys

from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from ringwise.experts.catalogue import EXPERTS, Entry, name_of, named_estimator
from ringwise.experts.estimators import recipe_for
from ringwise.experts.recipes import ForestRecipe


def test_the_names_are_listed_without_heavy_imports():
    code = "import sys, ringwise.experts.catalogue; print({'numba', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_one_entry_makes_an_expert(monkeypatch):
    monkeypatch.setitem(EXPERTS, "bayes", Entry(estimator="sklearn.naive_bayes:GaussianNB"))
    monkeypatch.setitem(EXPERTS, "wood", Entry(recipe="ringwise.experts.recipes:ForestRecipe"))
    assert recipe_for("bayes", True).identity == recipe_for(GaussianNB(), True).identity
    assert recipe_for("wood", True) == ForestRecipe()
    assert named_estimator("wood") is None
    assert [name_of(GaussianNB()), name_of(SVC(C=3)), name_of(1)] == ["bayes", "svm", "int"]
