"""A description of how a fit split its rows, from which the verdict says how it validated."""

from dataclasses import dataclass
from typing import Literal

SplitMethod = Literal["shuffled", "groups", "forwards", "forwards and groups", "splitter"]


@dataclass(frozen=True)
class SplitSummary:
    """It holds only text and numbers, so a model file can store it as it is.

    Attributes
    ----------
    validation, holdout : how those rows were chosen. "forwards and groups" means later rows of groups that were not
        trained on, and "splitter" means the user's `cv`. `holdout` is None if no rows were held out.
    time : the column that orders the rows, or None.
    series : the columns that tell the table's series apart, such as the store in a table of sales by store and week.
    groups : the number of groups, or 0.
    copies : how many rows are copies or near copies of an earlier row, and were kept on its side of every split.
    synthetic : how many rows were interpolated between others, as SMOTE does. They were neither fitted on nor scored.
    unused : how many rows were neither fitted on nor scored, to keep the holdout apart from the training rows.
    no_honest_score : why no score of this fit can be taken for that of new rows, as a clause, or None.
    gap : the time that was left between the training rows and the scored ones, in words, or None.
    only_train : how many rows helped to choose the columns from related tables, and so were never scored.
    """

    validation: SplitMethod = "shuffled"
    holdout: SplitMethod | None = None
    time: str | None = None
    series: tuple[str, ...] = ()
    groups: int = 0
    copies: int = 0
    synthetic: int = 0
    unused: int = 0
    no_honest_score: str | None = None
    gap: str | None = None
    only_train: int = 0
