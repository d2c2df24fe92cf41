"""The part of a fit that links the related tables, and generates columns from them."""

import hashlib
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from piper_automl.errors import PiperError, quoted
from piper_automl.related.coverage import Coverage, count_keys
from piper_automl.related.declaration import GivenTable, given_tables, main_frame
from piper_automl.related.history.choice import Allowance, Target, choose_columns, rows_to_choose_on
from piper_automl.related.history.database import Database
from piper_automl.related.history.recipe import HistoryRecipe
from piper_automl.related.join_plan import JoinPlan, TableRecord
from piper_automl.related.joiner import with_columns
from piper_automl.related.link_search import find_links
from piper_automl.related.linked_tables import LinkedTable
from piper_automl.related.prepared_tables import prepared_frame, typed_columns
from piper_automl.related.row_times import RowTimes
from piper_automl.related.times import seconds_of
from piper_automl.search.settings import SearchSettings
from piper_automl.tables.cells import is_quantity
from piper_automl.tables.durations import length_of
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.streams import LossyStderr
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.time_columns import columns_of


def link_tables(
    related: Any, inputs: Inputs, target: str | None, parameters: dict[str, Any], deadline: Deadline
) -> "RelatedTables | None":
    """Find the links of the argument `related`, and say at once what they are."""
    if not (tables := given_tables(related)):
        return None
    constrained = [*(inputs.monotone or ()), *filter(None, [inputs.problem.exposure])]
    linked = RelatedTables(tables, inputs, parameters["time"], target, constrained)
    if parameters["verbose"]:
        LossyStderr().write("".join(f"[{deadline.elapsed:5.1f} s] {line}\n" for line in linked.plan.in_words()))
    return linked


class RelatedTables:
    """The related tables of one fit, linked to its `inputs`. `plan` is complete once the columns are generated.

    The `constrained` columns have a promised effect on the prediction, so no generated column may depend on them.
    """

    def __init__(
        self,
        tables: dict[str, GivenTable],
        inputs: Inputs,
        time: Any,
        target: str | None,
        constrained: Collection[str] = (),
    ) -> None:
        self._inputs = inputs
        own = main_frame(inputs.X)
        aside = inputs.with_times()
        frame = pd.concat([own, aside.drop(columns=own.columns, errors="ignore")], axis="columns")
        self._rows = RowTimes(frame, time, inputs.provenance.conventions, inputs.provenance.reasons)
        self._linked = find_links(frame, self._rows, tables, target)
        self._links = [matched.link for each in self._linked.values() for matched in each.links]
        has_events = any(each.time for each in self._linked.values())
        row_time = self._rows.column if has_events else None
        keys = [name for link in self._links if link.parent is None for name in link.parent_on]
        if fixed := set(constrained) & {*keys, *(columns_of(row_time.name, frame) if row_time else ())}:
            raise PiperError(f"{quoted(fixed)} links the related tables, so it cannot be monotone or the exposure")
        self._frame = frame[
            list(dict.fromkeys([*inputs.frame.columns.drop(list(constrained), errors="ignore"), *keys]))
        ]
        numeric_keys = tuple(name for name in dict.fromkeys(keys) if is_quantity(frame[name]))
        records = tuple(map(self._record_of, self._linked.values()))
        self.plan = JoinPlan(row_time, numeric_keys, records, HistoryRecipe((), ()))

    def time_to_validate_by(self, time: Any, has_own_splits: bool) -> Any:
        """Rows that see events are validated forwards, unless they are all of one time or the user has splits."""
        if self.plan.time is None:
            return time
        times = self._rows.instants.values
        return None if has_own_splits or times.min() == times.max() else self.plan.time.name

    def add_columns(self, settings: SearchSettings, deadline: Deadline) -> None:
        """Choose the generated columns, or take the run folder's, and add them to the inputs."""
        inputs = self._inputs
        setup = settings.setup
        frames = {
            record.name: prepared_frame(each.given, record.columns, each.time, each.times)
            for record, each in zip(self.plan.tables, self._linked.values(), strict=True)
        }
        times = self._rows.instants.values if self.plan.time else None
        database = Database(self._frame, times, self._links, frames)
        if inputs.timeline:
            times = inputs.timeline.times
        elif times is not None and times.min() == times.max():
            times = None
        rows = rows_to_choose_on(inputs.available, times, inputs.groups, setup.seed)
        folder = settings.folder
        digest = self._digest(frames) if folder else ""
        if folder and (earlier := folder.earlier_related(digest)):
            recipe = HistoryRecipe.from_data(earlier["recipe"])
            columns, has_read_target = recipe.compute(database), earlier["has_read_target"]
        else:
            problem = inputs.problem
            truth, weights = problem.per_exposure(inputs.truth, inputs.weights, inputs.exposure)
            target = Target(truth, problem.has_discrete_target, weights)
            threads = 1 if setup.cluster else setup.worker_count
            chosen = choose_columns(
                database, target, rows, Allowance(deadline, setup.memory_bytes, threads), setup.seed
            )
            recipe, columns, has_read_target = chosen.recipe, chosen.columns, bool(len(chosen.seen))
        if folder:
            folder.related = {"digest": digest, "recipe": recipe.as_data(), "has_read_target": has_read_target}
        self.plan = replace(self.plan, recipe=recipe)
        inputs.add_columns(with_columns(inputs.X, columns), rows if has_read_target else None)
        self._linked = {}  # The search has a better use for the memory of the times that were read.

    def _record_of(self, linked: LinkedTable) -> TableRecord:
        table = linked.given
        record = TableRecord(table.name, len(table.frame), tuple(linked.links), typed_columns(table, self._links))
        if not (linked.time and linked.times):
            return record
        link = linked.links[0].link
        last = float(seconds_of(self._rows.instants.values.max())) - link.delay / 1e9
        keys = min(count_keys(table.frame[list(matched.link.on)]) for matched in linked.links)
        delay = length_of("delay", table.declared.delay or 0, linked.time.unit is None)
        coverage = Coverage.at_fit(table.name, linked.time, linked.times.values, last, keys)
        return replace(record, time=linked.time, declared_delay=delay, period=linked.period, coverage=coverage)

    def _digest(self, frames: dict[str, pd.DataFrame]) -> str:
        """It covers the links and every cell, but not the order of the tables."""
        digest = hashlib.sha256(repr(sorted(repr(asdict(link)) for link in self._links)).encode())
        for name in sorted(frames):
            for title, column in frames[name].items():
                values = column.astype("string") if column.dtype == object else column
                digest.update(repr(title).encode())
                digest.update(pd.util.hash_pandas_object(values, index=False).to_numpy().data)
        return digest.hexdigest()[:32]
