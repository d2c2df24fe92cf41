"""A model of related tables, given new rows and new events."""

import zipfile
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
from shop import cheap, counts_before, counts_events, days, shop
from support import model_of, piper, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning, Related, load
from piper_automl.related.growth import expected_changes
from piper_automl.related.history.features import DAY, Feature, Window
from piper_automl.related.history.recipe import HistoryRecipe

X, y, TABLES = shop(customers=50, cutoffs=range(70, 200, 20))
LINES = TABLES["lines"]
NEW = X[:50].assign(at=days(220)).set_axis(range(900, 950))


@pytest.fixture(scope="module")
def model():
    return quick(operators=["LightGBM"], cv=2, n_jobs=1, holdout=0.15).fit(X, y, related=TABLES)


@pytest.fixture(scope="module")
def flat(model):
    return model.join(NEW, TABLES)


def with_lines(lines):
    return TABLES | {"lines": lines}


def test_it_learns_from_the_log(model):
    assert model.holdout_score_ > 0.8
    assert "amount in lines" in model.importance().index[0]


def test_every_method_gives_with_the_tables_what_it_gives_for_the_flat_table(model, flat):
    assert flat[["customer", "at"]].equals(NEW)
    assert counts_events(flat, NEW, LINES)
    calls = {"predict": (), "predict_proba": (), "score": (y[:5],), "top": (3,), "drift": (), "importance": ()}
    for name, arguments in (calls | {"explain": (), "reasons": ()}).items():
        method = getattr(model, name)
        results = method(NEW[:5], *arguments, related=TABLES), method(flat[:5], *arguments)
        pd.testing.assert_frame_equal(*(pd.DataFrame([each] if np.isscalar(each) else each) for each in results))
        with pytest.raises(PiperError, match="needs the related tables 'lines', 'products', 'customers'"):
            method(NEW[:5], *arguments)


def test_a_missing_table_or_column_is_named(model):
    with pytest.raises(PiperError, match="needs the related table 'lines', and has no use for 'orders'"):
        model.predict(NEW, {"orders": LINES} | {name: TABLES[name] for name in ("products", "customers")})
    with pytest.raises(PiperError, match="The related table 'lines' has no column 'amount'"):
        model.predict(NEW, with_lines(LINES.drop(columns="amount")))
    with pytest.raises(PiperError, match="The table has no column 'at'"):
        model.predict(NEW[["customer"]], TABLES)
    with pytest.raises(PiperError, match="'amount' of the related table 'lines' held numbers at fit"):
        model.predict(NEW, with_lines(LINES.assign(amount="much")))


def test_a_model_without_related_tables_refuses_them(credit, credit_model):
    assert credit_model.links_ is None
    with pytest.raises(PiperError, match="fitted without related tables"):
        credit_model.predict(credit[0], TABLES)


@pytest.mark.parametrize(
    "written",
    [
        lambda lines: lines.astype(str),
        lambda lines: lines.assign(customer=lines["customer"].map("{:04}".format), product=lines["product"] * 1.0),
        lambda lines: lines.assign(amount=lines["amount"].map("${:.2f}".format)).rename(columns=str.upper),
        lambda lines: lines.assign(bought_at=lines["bought_at"].dt.strftime("%d/%m/%Y %H:%M:%S"))[::-1],
        lambda lines: lines.astype({"customer": "category", "bought_at": "M8[ns]"}).set_index("bought_at"),
        lambda lines: Related(pa.Table.from_pandas(lines), on="customer", time="bought_at"),
    ],
)
def test_the_log_may_be_written_in_other_ways(model, flat, written):
    pd.testing.assert_frame_equal(model.join(NEW, with_lines(written(LINES))), flat)


def test_an_event_at_the_time_of_a_row_is_left_out(model, flat):
    at_that_time = LINES[:50].assign(customer=NEW["customer"].to_numpy(), bought_at=days(220))
    assert model.join(NEW, with_lines(pd.concat([LINES, at_that_time]))).equals(flat)
    just_before = at_that_time.assign(bought_at=days(220) - pd.Timedelta("1us"))
    more = pd.concat([LINES, just_before])
    assert counts_events(model.join(NEW, with_lines(more)), NEW, more)


def test_adjacent_windows_never_share_an_event(model, flat):
    names = flat.columns[flat.columns.str.fullmatch(r"change in (count of|sum of amount in) lines, last \d+ days .*")]
    assert len(names)
    for name in names:
        length = int(name.partition("last ")[2].split()[0])
        edges = LINES[:3].assign(customer=999, amount=1.0, bought_at=days([220 - 2 * length, 220 - length, 220]))
        # Each window has the event at its start, so the two are level.
        assert model.join(NEW[:1].assign(customer=999), with_lines(pd.concat([LINES, edges])))[name].item() == 0


@pytest.mark.parametrize("as_text", [False, True])
def test_zones_compare_as_instants_and_a_zone_against_none_is_an_error(model, as_text):
    def in_zone(times, zone):
        zoned = times.dt.tz_localize("UTC").dt.tz_convert(zone)
        return zoned.astype(str) if as_text else zoned

    rows = X.assign(at=in_zone(X["at"], "Asia/Tokyo"))
    tables = with_lines(LINES.assign(bought_at=in_zone(LINES["bought_at"], "America/New_York")))
    assert counts_events(model.join(rows, tables), X, LINES)
    with pytest.raises(PiperError, match="column 'at' of the main table have a time zone, and those in column 'bough"):
        model.predict(rows, TABLES)
    with pytest.raises(PiperError, match="column 'bought_at' of 'lines' have a time zone"):
        cheap().fit(X, y, related=tables)


def test_a_key_without_events_has_counts_of_0_and_no_means(model):
    rows = NEW[:3].assign(customer=[999, None, 3])
    joined = model.join(rows, with_lines(pd.concat([LINES, LINES[:5].assign(customer=None)])))
    means = joined.filter(regex="^mean of amount")
    assert counts_events(joined, rows.fillna(999), LINES)
    assert means.shape[1]
    assert means[:2].isna().all(axis=None)
    assert len(model.predict(rows, TABLES)) == 3


def test_a_row_is_joined_alike_whatever_rows_are_beside_it(model, flat):
    own_events = LINES[LINES["customer"] == 7]
    with pytest.warns(PiperWarning, match="before the latest rows"):
        alone = model.join(NEW[6:7].assign(at=days(260)), with_lines(own_events))
    assert counts_events(alone, alone, own_events)
    pd.testing.assert_frame_equal(model.join(NEW[6:7], TABLES), flat[6:7])
    assert model.join(NEW[:0], TABLES).columns.equals(flat.columns)


@pytest.mark.parametrize("dtype", [float, str])
def test_a_new_key_needs_no_event_at_all(model, dtype):
    with pytest.warns(PiperWarning, match="'lines' has no events"):
        joined = model.join(NEW[:1], with_lines(pd.DataFrame(columns=LINES.columns, dtype=dtype)))
    assert counts_events(joined, NEW[:1], LINES[:0])


def test_rows_of_which_none_matches_are_an_error_and_a_few_draw_a_warning(model):
    with pytest.raises(PiperError, match="No row matches one of 'lines' by 'customer', and 100% did at fit"):
        model.predict(NEW.assign(customer="C" + NEW["customer"].astype(str)), TABLES)
    with pytest.warns(PiperWarning, match="Only 20% of the rows match one of"):
        model.predict(NEW.assign(customer=NEW["customer"] + 40), TABLES)


def test_a_log_that_is_out_of_date_is_an_error(model):
    with pytest.raises(PiperError, match=r"'lines' ends at 2023-08-09 .* up to 2023-11-08\. It is out of date"):
        model.predict(NEW.assign(at=days(310)), TABLES)
    with pytest.warns(PiperWarning, match="'lines' ends at 2023-08-09"):
        model.predict(NEW.assign(at=days(230)), TABLES)
    with pytest.warns(PiperWarning, match="'lines' begins at 2023-07-.., much later than at fit"):
        model.predict(NEW, with_lines(LINES[LINES["bought_at"] > days(190)]))


def test_a_longer_history_is_no_drift_and_another_unit_is(model):
    usual = model.drift(NEW, related=TABLES)
    assert usual["detail"].str.endswith("which is expected as the history grows").any()
    assert not usual["drifted"].any()
    drifted = model.drift(NEW, related=with_lines(LINES.assign(amount=100 * LINES["amount"])))["drifted"]
    assert drifted[model.importance().index[0]]


def test_a_count_is_expected_to_grow_only_if_its_window_is_long_for_the_log(model):
    plan = model_of(model).info.related
    source = next(feature.source for feature in plan.recipe.features if feature.source)
    counts = tuple(Feature("count", source, window=Window(length * DAY)) for length in (28, 182))
    assert expected_changes(replace(plan, recipe=HistoryRecipe(counts, ("short", "long")))) == {"long": 1}


def test_the_saved_model_holds_no_event_and_says_how_it_is_linked(model, flat, tmp_path):
    model.save(path := tmp_path / "model.piper")
    loaded = load(path)
    assert np.array_equal(loaded.predict_proba(NEW, TABLES), model.predict_proba(flat))
    assert loaded.links_.equals(model.links_)
    with zipfile.ZipFile(path) as archive:
        header = archive.read("model.json").decode()
    assert "bought_at" in header
    assert not any(str(int(each.timestamp())) in header for each in LINES["bought_at"])
    assert "Related     'lines': 1,500 events, linked by 'customer' (found)" in piper("show", path).output


@pytest.mark.slow
def test_a_refit_a_compact_copy_onnx_and_the_script_follow_the_flat_table(model, flat, tmp_path):
    whole = model.join(X, TABLES)
    refitted = model.refit(X, y, related=TABLES)
    small = refitted.compact(NEW, related=TABLES, for_onnx=True)
    small.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    types = {"tensor(double)": float, "tensor(string)": object}
    texts = flat.astype(object).where(flat.notna(), "").astype(str)
    inputs = {
        each.name: (texts if types[each.type] is object else flat)[each.name].to_numpy(types[each.type])
        for each in session.get_inputs()
    }
    assert session.run(None, inputs)[1] == pytest.approx(small.predict_proba(NEW, TABLES), abs=1e-5)

    refitted.save(tmp_path / "model.piper")
    piper("export", tmp_path / "model.piper", "-o", tmp_path / "model.py")
    names = {"__name__": "exported"}
    exec((tmp_path / "model.py").read_text(), names)
    expected = refitted.predict_proba(NEW, TABLES)
    assert names["build"]().fit(whole, y).predict_proba(flat) == pytest.approx(expected, abs=1e-6)


def test_a_regressor_takes_them_too_on_rows_of_one_time():
    rows = X[-50:]
    counts = pd.Series(counts_before(rows, LINES), name="count")
    model = cheap(PiperRegressor, time="at").fit(rows, counts, related=TABLES)
    assert model.score(rows, counts, related=TABLES) > 0.5
    lower, upper = model.predict_interval(rows, 0.8, related=TABLES).T
    assert (lower < upper).all()
    assert model.refit(rows, counts, related=TABLES).predict(rows, TABLES).shape == (50,)
