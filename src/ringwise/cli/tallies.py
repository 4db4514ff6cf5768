"""Telling the user what erasing or labelling by ids has changed."""

from typing import TYPE_CHECKING, Any

from ringwise.cli.printing import counted, print_table, say

if TYPE_CHECKING:
    from ringwise.log.edits import Tally


def tally_as_json(tally: "Tally") -> dict[str, Any]:
    batches = [{"batch": name, "rows": count} for name, count in tally.rows.items()]
    return {"rows": sum(tally.rows.values()), "batches": batches, "unknown_ids": tally.unknown}


def labels_as_json(tally: "Tally") -> dict[str, Any]:
    return tally_as_json(tally) | {"filled": tally.filled, "changed": tally.changed}


def tell_erased(tally: "Tally") -> None:
    _tell("Erased", tally)


def tell_labelled(tally: "Tally") -> None:
    _tell("Labelled", tally)
    if tally.rows:
        filled, changed = counted(tally.filled, "pending label"), counted(tally.changed, "label")
        say(f"Filled in {filled}, and changed {changed} that the model already had.")


def _tell(done: str, tally: "Tally") -> None:
    if total := sum(tally.rows.values()):
        print_table(["batch", "rows"], list(tally.rows.items()))
    unknown = f"{counted(tally.unknown, 'id')} {'was' if tally.unknown == 1 else 'were'} unknown"
    say(f"{done} {counted(total, 'row')} in {counted(len(tally.rows), 'batch')}; {unknown}.")
