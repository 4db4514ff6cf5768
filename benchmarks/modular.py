"""The modular classifier, with the paper's ten SVMs

Settings are the paper's: q is 4,000 on Adult's 15,060 test rows, 100 on 20,000 of the Gaussians'
test rows, and 50 on the checkerboard. Peers train the same SVMs on the same batches and may use
both cores. Memory is the peak of traced allocations during `predict`. The neighbour step counts
our vote tally too, and only the query for the k-d tree.
"""

import tracemalloc

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

from benchmarks.common import DATA, faster, in_turn, line, run_peer, seconds
from ringwise import ModularClassifier
from ringwise._parallel import map_threads
from ringwise.experiments.incremental.problems import PROBLEMS, Stream, load
from ringwise.tables.table import Table

TEST_ROWS = 20_000


def fitted(stream, q):
    svm = SVC(C=stream.problem.C, gamma=stream.problem.gamma)
    model = ModularClassifier(svm, n_neighbors=q, scale=False, held_out=False, random_state=0)
    for batch in stream.batches():
        model.partial_fit(*batch)
    model.predict(stream.test.X[:1000])
    return model


def against_libsvm(stream):
    model, X = fitted(stream, stream.problem.q), stream.test.X
    svms = [SVC(**model.estimator.get_params()).fit(*batch) for batch in stream.batches()]
    search = NearestNeighbors(n_neighbors=stream.problem.q, n_jobs=-1).fit(stream.train.X)

    def plain():
        answers = np.array(list(map_threads(lambda svm: svm.predict(X), svms, -1)))
        search.kneighbors(X[(answers != answers[0]).any(axis=0)], return_distance=False)

    ours, peer = seconds(lambda: model.predict(X), 7), "libsvm and scikit-learn's neighbour search"
    return faster("Predict Adult", peer, ours, seconds(plain, 2), 25)


def against_tree(stream):
    q, X = stream.problem.q, stream.test_sample(TEST_ROWS).X
    ensemble, tree = fitted(stream, q)._model.ensemble, KDTree(stream.train.X)
    answers, queries = ensemble.answers(Table.of_numbers(X)), X.astype(np.float32)

    def block(rows):
        return ensemble.validation.local_precision(queries[rows], answers[rows], [q])

    blocks = np.array_split(np.arange(len(X)), 8)
    works = [lambda: list(map_threads(block, blocks, -1)), lambda: tree.query(X, q, workers=-1)]
    ours, theirs = in_turn(works, 15)
    return faster(f"Neighbour step, {stream.problem.title}", "SciPy's k-d tree", ours, theirs, 1)


def against_deslib(stream):
    problem, (X, y) = stream.problem, stream.test_sample(TEST_ROWS)
    arrays = {"X": stream.train.X, "y": stream.train.y, "X_test": X, "y_test": y}
    peers = run_peer("deslib", "selection.py", problem.C, problem.gamma, 7, problem.q, **arrays)
    for q, times in [(7, 10), (problem.q, 30)]:
        model, work = fitted(stream, q), f"Predict {problem.title}, q = {q:,}"
        ours = seconds(lambda model=model: model.predict(X), 7)
        for rule in ("OLA", "LCA"):
            yield faster(work, f"DESlib {rule}", ours, peers[f"{rule} {q}"]["seconds"], times)
    tracemalloc.start()
    accuracy = 100 * model.score(X, y)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    least = min(peers[f"{rule} {q}"]["megabytes"] for rule in ("OLA", "LCA"))
    yield line(
        "Its memory", "DESlib, the leaner", peak, least, "MB", "a quarter", peak <= least / 4
    )
    yield line("Its accuracy", "DESlib OLA", accuracy, peers[f"OLA {q}"]["accuracy"], "%", "", None)


def run():
    pools, _ = load(DATA)
    names = ("adult", "checkerboard", "gaussians")
    adult, board, gaussians = (Stream.draw(name, PROBLEMS[name], pools[name], 0) for name in names)
    lines = [against_libsvm(adult), against_tree(board), against_tree(gaussians)]
    return [*lines, *against_deslib(adult), *against_deslib(gaussians)]
