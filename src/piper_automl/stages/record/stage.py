"""Bring the record up to date with params.yaml, one dataset at a time.

This runs every time, because DVC cannot watch files that params.yaml names. It reads a table only to measure it.
"""

import time
from dataclasses import replace
from pathlib import Path

from piper_automl.errors import PiperError, quoted, require_integer, require_positive
from piper_automl.operators.pipeline import Pipeline
from piper_automl.stages.project import CHECKPOINTS, EARLIER_MEASUREMENTS, RECORD, Params, file_hash, fingerprint, say
from piper_automl.stages.record.measurement import checkpointed, described, empty_recording, lacking, measured
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.record.tables import ListedTable, SplitTable, checked_tables
from piper_automl.surrogate import probes
from piper_automl.surrogate.portfolio.notation import read_pipelines, read_sections
from piper_automl.utils.atomic_writes import read_json, write_json

_CONTENTS = RECORD / "contents.json"


def candidates_in(params: Params) -> list[Pipeline]:
    count = params["record"]["candidates"]
    require_integer("record.candidates", count, 2)
    return read_pipelines(_text_of("candidates.txt"))[:count]


def read_openings() -> dict[str, list[Pipeline]]:
    return read_sections(_text_of("candidates.txt") + _text_of("openings.txt"))


def _text_of(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def read_record() -> list[Recording]:
    """Read the recordings that params.yaml lists, and any that a release measured for its portfolio."""
    contents = read_json(_CONTENTS)
    listed = [RECORD / f"{name}.npz" for name in contents["listed"]]
    return list(map(Recording.read, [*listed, *(EARLIER_MEASUREMENTS / name for name in contents["earlier"])]))


def record(params: Params) -> None:
    everything = _checked_tables(params)
    candidates = candidates_in(params)
    left_out = [each for each in everything if not _update(each, candidates, params)]
    if left_out:
        sources = quoted([each.source for each in left_out], len(left_out))
        say(f"Left out, since they need measuring and the folder {params['folder']!r} lacks them: {sources}")
    kept = [each.name for each in everything if each not in left_out]
    # With their hashes here, DVC notices a change to them.
    earlier = {
        path.name: file_hash(path) for path in sorted(EARLIER_MEASUREMENTS.glob("*.npz")) if path.stem not in kept
    }
    if len(kept) + len(earlier) < 2:
        raise PiperError("record.datasets needs at least two tables, so that one can be left out to judge a heuristic")
    write_json(_CONTENTS, {"listed": kept, "earlier": earlier})
    say(f"Predictions are stored for {len(kept)} tables")


def _update(listed: ListedTable, candidates: list[Pipeline], params: Params) -> bool:
    """Bring a dataset's recording up to date, and return whether it has one. Without its file, nothing is changed."""
    of_settings = fingerprint(listed.target, listed.problem, params["seed"], params["record"]["measure"])
    of_description = fingerprint(params["meta_features"], probes.VERSION)
    path = RECORD / f"{listed.name}.npz"
    content = listed.content(params)
    old = Recording.read(path) if path.exists() else None
    if old and (old.fingerprint != of_settings or content not in (None, old.content)):
        old = None
    is_described = old is not None and old.description_fingerprint == of_description
    missing = lacking(old, candidates) if old else []
    if is_described and not missing:
        return True
    if content is None:
        if missing:
            say(f"{listed.name} lacks {len(missing)} pipelines, which cannot be measured without {listed.source}")
        return is_described
    started = time.monotonic()
    rows = SplitTable.of(listed, params)
    split = rows.split_digest(params["seed"])
    # Another version of PIPER may split a table differently. Its predictions would be blended with those of other rows.
    if old and missing and old.split_digest != split:
        say(f"{listed.name} may have been recorded on other rows, so all of its pipelines are measured again")
        old = None
    recording = old or empty_recording(listed.name, content, of_settings, rows, params["seed"])
    recording = replace(recording, described=described(rows, params), description_fingerprint=of_description)
    checkpoint = CHECKPOINTS / f"{listed.name}-{fingerprint(content, of_settings, split)}.npz"
    if todo := lacking(recording, candidates):
        say(f"{listed.name}: {len(todo - checkpointed(checkpoint).keys())} pipelines on {len(rows.table)} rows")
        recording = measured(recording, todo, rows, checkpoint, params)
        say(f"  {time.monotonic() - started:.0f} seconds")
    if all(each.codes is None for each in recording.by_pipeline.values()):
        checkpoint.unlink(missing_ok=True)
        raise PiperError(f"No pipeline succeeded on {listed.source}. Mend the table, or take it out of record.datasets")
    recording.write(path)
    checkpoint.unlink(missing_ok=True)
    return True


def _checked_tables(params: Params) -> list[ListedTable]:
    settings = params["record"]["measure"]
    for name in ("max_rows", "max_test_rows"):
        require_integer(f"record.measure.{name}", settings[name], 20)
    for name in ("rounds_seconds", "timeout"):
        require_positive(f"record.measure.{name}", settings[name])
    return checked_tables(params["record"]["datasets"], "record.datasets")
