"""The options that turn probabilities into decisions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.inspection.decisions import Goal


@dataclass(frozen=True, kw_only=True)
class DecisionFlags:
    """Options that decide which rows are flagged as the class of interest.

    Parameters
    ----------
    threshold
        Flag the rows whose probability is at least this.
    top
        Flag this many rows, the most probable in all the files. Predictions also get a rank.
    precision
        Use the lowest threshold that had this precision on recent batches.
    recall
        Use the highest threshold that had this recall on recent batches.
    costs
        Use the cheapest threshold on recent batches, given the costs of a false alarm and a miss.
    """

    threshold: Annotated[float | None, Parameter(metavar="P")] = None
    top: Annotated[int | None, Parameter(metavar="N")] = None
    precision: Annotated[float | None, Parameter(metavar="P")] = None
    recall: Annotated[float | None, Parameter(metavar="R")] = None
    costs: Annotated[str | None, Parameter(metavar="FP,FN")] = None

    def goal(self) -> "Goal | None":
        from ringwise.inspection.decisions import Goal

        try:
            costs = None if self.costs is None else tuple(map(float, self.costs.split(",")))
        except ValueError:
            raise InputError(
                f"--costs takes two numbers, as in 1,20, not {self.costs!r}."
            ) from None
        return Goal.if_given(self.threshold, self.top, self.precision, self.recall, costs)


Deciding = Annotated[
    DecisionFlags, Parameter(name="*", group=Group("Deciding", sort_key=0), show_default=False)
]
NO_DECISION = DecisionFlags()
