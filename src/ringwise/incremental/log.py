"""The batch log: which batches a model holds, in order of arrival."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ringwise.exceptions import InputError, near_match, require


@dataclass(frozen=True)
class Record:
    """How the model did on a batch before learning it. The first batch has no figures."""

    accuracy: float | None = None
    balanced_accuracy: float | None = None
    log_loss: float | None = None
    warning: str | None = None


@dataclass(frozen=True, eq=False)
class Slot:
    """One batch.

    `digest` names its content, and `sketch` holds a few hashes by which its rows are recognised if
    they come again. It is not `held` once `max_batches` has dropped its rows.
    """

    name: str
    digest: str
    classes: np.ndarray
    counts: np.ndarray
    sketch: np.ndarray
    record: Record = Record()
    held: bool = True

    @cached_property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def check(self) -> None:
        """Validate a stored slot."""
        require(self.classes.shape == self.counts.shape == (len(self.classes),), "a bad batch line")


@dataclass(frozen=True)
class Log:
    """Slots in order of arrival. A forgotten batch leaves None, so later ones keep their place."""

    slots: tuple[Slot | None, ...] = ()

    @property
    def filled(self) -> list[Slot]:
        return [slot for slot in self.slots if slot]

    @property
    def held(self) -> list[Slot]:
        return [slot for slot in self.slots if slot and slot.held]

    @property
    def held_positions(self) -> list[int]:
        return [position for position, slot in enumerate(self.slots) if slot and slot.held]

    def between(self, start: int, stop: int) -> list[Slot]:
        """Return the held slots at positions from `start` up to `stop`."""
        return [slot for slot in self.slots[start:stop] if slot and slot.held]

    def position(self, name: str) -> int | None:
        return next((at for at, slot in enumerate(self.slots) if slot and slot.name == name), None)

    def find(self, name: str) -> int:
        """Like `position`, but an unknown name is an error that lists the known ones."""
        if (position := self.position(name)) is not None:
            return position
        names = [slot.name for slot in self.filled]
        shown = [*map(repr, names[:40]), *["..."] * (len(names) > 50), *map(repr, names[40:][-10:])]
        known = f"The batches are {', '.join(shown)}." if names else "The model has no batches."
        raise InputError(f"There is no batch {name!r}.{near_match(name, names)} {known}")

    def next_name(self) -> str:
        """Name a batch by its number, counting from 1."""
        number = len(self.slots) + 1
        while self.position(str(number)) is not None:
            number += 1
        return str(number)

    def first(self, n_slots: int) -> "Log":
        """Return the log as it stood after `n_slots`, with no empty slots at its end."""
        while n_slots and self.slots[n_slots - 1] is None:
            n_slots -= 1
        return Log(self.slots[:n_slots])

    def put(self, position: int, slot: Slot | None) -> "Log":
        """Fill or empty a slot. The position after the last one appends."""
        slots = (*self.slots[:position], slot, *self.slots[position + 1 :])
        return Log(slots).first(len(slots))

    def limited(self, max_batches: int | None) -> "Log":
        """Mark all but the newest `max_batches` as no longer held."""
        slots = list(self.slots)
        if max_batches:
            for position, slot in zip(self.held_positions, self.held[:-max_batches], strict=False):
                slots[position] = replace(slot, sketch=slot.sketch[:0].copy(), held=False)
        return Log(tuple(slots))
