"""Deriving a `Blend` from a log. Its rules are mixed by how well they predicted recent batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringwise._parallel import map_threads
from ringwise.experts.estimators import weights_by_class
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest
from ringwise.incremental import scales
from ringwise.incremental.blend import Blend
from ringwise.incremental.log import Log, Slot
from ringwise.incremental.recall import BETAS, RULES, WINDOW_ROWS, Recall, Trial, remember, strata
from ringwise.incremental.screening import Concern
from ringwise.incremental.state import Predictor
from ringwise.incremental.workshop import Order, Span, Workshop
from ringwise.kernels.competence import best_shares, error_products
from ringwise.tables.labels import class_positions, merge_classes

#: The rules are judged on this many batches; on up to twice as many if they are tiny.
_HORIZON = 12
_HORIZON_ROWS = 600
_TRIAL_ROWS = 800
_DECAY = 0.9
#: The pull towards the prior shares, in units of Brier loss, which is about 1 for a wrong row.
_RIDGE = 100.0
_PRIOR_ON_PAST = 0.3
#: One batch by itself may be this many times `max_rows` before it too is sampled.
_WHOLE_BATCH = 10


@dataclass(frozen=True)
class Mixing:
    """The `Method` of `AdaptiveClassifier`."""

    families: tuple[Recipe, ...]
    max_rows: int
    class_weight: Any

    def orders(self, log: Log) -> list[Order]:
        return [
            Order(recipe, span, self.max_rows * (_WHOLE_BATCH if len(span.slots) == 1 else 1), True)
            for span in scales.spans_of(log)
            for recipe in self.families
        ]

    def concerns(self, slot: Slot) -> Iterator[Concern]:
        if slot.n_rows > (most := _WHOLE_BATCH * self.max_rows):
            yield Concern(
                "sampled",
                f"Batch {slot.name!r} has {slot.n_rows:,} rows, and its expert learns a sample of "
                f"{most:,}. Raise max_rows, or cut it into smaller batches, to use them all.",
            )

    def derive(
        self, shop: Workshop, log: Log, classes: np.ndarray, previous: Predictor | None
    ) -> Blend:
        recall = previous.recall if isinstance(previous, Blend) else None
        for span, size in [(scales.whole_past(log), self.max_rows), *strata(shop, log)]:
            shop.keep_samples(span, size)
        shop.train(orders := self.orders(log))
        products, recall = self._evidence(shop, log, recall)
        recall = remember(shop, log, orders, recall)
        products += self._newest_trial(shop, log, orders, recall)
        shares = best_shares(products, self._prior(), _RIDGE)
        fixed = (shares[len(RULES) :, None] * self._fixed_rules(recall)).sum(axis=0)
        shop.keep(orders)
        frequencies = _frequencies(log, classes)
        return Blend(
            classes,
            np.array([(o.span.start, o.span.stop) for o in orders[:: len(self.families)]]),
            tuple(shop.held(order.key) for order in orders),
            recall,
            fixed.astype(np.float32),
            shares[: len(RULES)].astype(np.float32),
            frequencies,
            self._class_weights(classes, frequencies),
        )

    def _fixed_rules(self, recall: Recall) -> np.ndarray:
        """Return the rules that weigh the members alike at every row, one to a line.

        The last few each trust one member: first those of the newest batch, then the whole past's.
        """
        alone, n_families = np.eye(len(recall.keys)), len(self.families)
        return np.vstack([recall.overall_weights(), alone[-n_families:], alone[:n_families]])

    def _prior(self) -> np.ndarray:
        """Return the shares that hold until the evidence says otherwise."""
        n_families = len(self.families)
        n_weighing = len(RULES) + len(WINDOW_ROWS) * len(BETAS)
        prior = np.zeros(n_weighing + 2 * n_families)
        prior[:n_weighing], prior[-n_families:] = (
            (1 - _PRIOR_ON_PAST) / n_weighing,
            _PRIOR_ON_PAST / n_families,
        )
        return prior

    def _evidence(
        self, shop: Workshop, log: Log, recall: Recall | None
    ) -> tuple[np.ndarray, Recall | None]:
        """Add up the rules' recent errors, the older ones decayed. Also return the last memory."""
        steps = [(at, slot) for at, slot in enumerate(log.slots) if slot][1:]
        recent_rows = np.cumsum([slot.n_rows for _, slot in reversed(steps)])
        horizon = int(np.clip(np.sum(recent_rows < _HORIZON_ROWS) + 1, _HORIZON, 2 * _HORIZON))
        # Older evidence is kept for when forgetting brings it back within the horizon.
        shop.kept.update(self._trial_key(log, at) for at, _ in steps[-2 * horizon :])
        total = np.zeros((len(self._prior()),) * 2)
        for position, slot in steps[-horizon:]:
            before, key = log.first(position), self._trial_key(log, position)
            if before.held:
                shop.keep(self.orders(before))
                if key not in shop.shelf:
                    shop.shelf[key], recall = self._trial(shop, log, position, recall)
            if key in shop.shelf:
                age = min(slot.n_rows * _HORIZON / _HORIZON_ROWS, 1)
                total = shop.shelf[key].products + _DECAY**age * total
        return total, recall

    def _trial_key(self, log: Log, position: int) -> str:
        digests = ",".join(slot.digest if slot else "" for slot in log.slots[: position + 1])
        return "trial-" + digest(
            [family.identity for family in self.families], self.max_rows, digests
        )

    def _trial(
        self, shop: Workshop, log: Log, position: int, recall: Recall | None
    ) -> tuple[Trial, Recall]:
        """Let every rule predict one batch, with the experts and the memory from before it."""
        before = log.first(position)
        shop.train(orders := self.orders(before))
        recall = remember(shop, before, orders, recall)
        rows = shop.sample(Span(log, position, position + 1), _TRIAL_ROWS)
        return Trial(self._products(shop, orders, recall, rows, learned=False)), recall

    def _newest_trial(
        self, shop: Workshop, log: Log, orders: list[Order], recall: Recall
    ) -> np.ndarray:
        """Judge the rules on held-out answers for the newest batch, the memory's first rows.

        No earlier trial can show that this batch has changed the concept, and a first batch has
        no earlier trial at all.
        """
        rows = shop.sample(*strata(shop, log)[0])
        rows = rows.take(np.arange(min(len(rows), _TRIAL_ROWS)))
        return self._products(shop, orders, recall, rows, learned=True)

    def _products(
        self, shop: Workshop, orders: list[Order], recall: Recall, rows: Rows, learned: bool
    ) -> np.ndarray:
        local = recall.weights(rows.table, np.arange(len(RULES)), learned)[:, :, : len(orders)]
        fixed = np.tile(self._fixed_rules(recall).astype(np.float32), (len(rows), 1, 1))
        weights = np.concatenate([local, fixed], axis=1).transpose(0, 2, 1).copy()
        return error_products(weights, _errors(shop, orders, rows, honest=learned))

    def _class_weights(self, classes: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            return 1 / np.where(frequencies > 0, frequencies, np.inf)
        return weights_by_class(self.class_weight or {}, classes)


def _errors(shop: Workshop, orders: list[Order], rows: Rows, honest: bool) -> np.ndarray:
    """Return probabilities less the truth, with shape (n_members, n_rows, n_classes)."""
    experts = [shop.shelf[order.key] for order in orders]
    classes = merge_classes([rows.classes, *(expert.classes for expert in experts)])
    errors = np.zeros((len(experts), len(rows), len(classes)), dtype=np.float32)
    every = np.arange(len(rows))

    def answer(member: int) -> None:
        expert = experts[member]
        if honest:
            held_out = shop.shelf[orders[member].held_out_key]
            proba = expert.honest_proba(rows.table, rows.ids, every, held_out)
        else:
            proba = expert.proba(rows.table)
        errors[member][:, class_positions(expert.classes, classes)] = proba

    list(map_threads(answer, range(len(experts)), shop.n_jobs if len(rows) > 200 else None))
    errors[:, every, rows.codes_in(classes)] -= 1
    return errors


def _frequencies(log: Log, classes: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(classes))
    for slot in log.held:
        counts[class_positions(slot.classes, classes)] += slot.counts
    return counts / counts.sum()
