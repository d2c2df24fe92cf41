"""Finding the key and the time of a link, and stopping where that would be a guess."""

import numpy as np
import pandas as pd
import pytest
from shop import cheap, counts_events, days, shop

from piper_automl import PiperError, PiperWarning, Related

pytestmark = pytest.mark.filterwarnings("ignore:No pipeline beat")

X, y, TABLES = shop(customers=10)
LINES, PRODUCTS, CUSTOMERS = TABLES.values()


def fit(related, rows=X, **parameters):
    return cheap(**parameters).fit(rows, y, related=related)


def links_of(model):
    return [(each.table, each.kind, each.on) for each in model.links_.itertuples()]


def test_bare_tables_are_linked_and_the_fit_says_how(capsys):
    model = fit(TABLES | {"customers": CUSTOMERS[:8].set_index("customer")}, verbose=1)
    assert model.links_.replace({np.nan: None}).to_dict("list") == {
        "table": ["lines", "products", "customers"],
        "kind": ["events", "lookup", "lookup"],
        "to": [None, "lines", None],
        "on": [{"customer": "customer"}, {"product": "product"}, {"customer": "customer"}],
        "time": ["bought_at", None, None],
        "delay": [0, 0, 0],
        "matched": [1, 1, 0.8],
        "found": [["key", "time"], ["key"], ["key"]],
    }
    said = capsys.readouterr().err
    assert "'lines': 300 events, linked by 'customer' (found), timed by 'bought_at' (found) and seen before" in said
    assert "'customers': 8 rows to look up, linked by 'customer' (found). 80.0% of the rows match" in said


def test_keys_may_have_other_names_and_several_columns():
    rows = X.rename(columns={"customer": "customer_id"}).assign(id=range(40), shop=["a", "b"] * 20)
    cards = pd.DataFrame({"Shop": ["a"] * 10 + ["b"] * 10, "Customer_ID": [*range(1, 11)] * 2, "points": range(20)})
    related = {
        "customers": CUSTOMERS.rename(columns={"customer": "id"}),
        "cards": cards,
        "lines": Related(LINES, on={"customer_id": "customer"}),
    }
    flat = fit(related, rows).join(rows, related)
    assert flat["age in customers"].tolist() == CUSTOMERS["age"].tolist() * 4
    assert flat["points in cards"].tolist() == [0, 11, 2, 13, 4, 15, 6, 17, 8, 19] * 4
    assert counts_events(flat, X, LINES)


def test_a_log_is_linked_by_each_key_that_it_shares():
    model = fit({"lines": LINES}, X.assign(product=np.resize(PRODUCTS["product"], 40)))
    assert [on for _, _, on in links_of(model)] == [{"customer": "customer"}, {"product": "product"}]


def test_rows_without_times_that_belong_to_events_are_seen_only_with_those():
    orders = LINES[["customer", "bought_at"]].assign(order_id=range(len(LINES)))
    items = pd.concat([orders] * 2)[["order_id", "customer"]].assign(weight=1.5)
    related = {"items": items, "orders": orders}
    model = fit(related)
    assert links_of(model)[0] == ("items", "children", {"order_id": "order_id"})
    assert counts_events(model.join(X, related), X, pd.concat([LINES] * 2), "items")


def test_a_log_without_a_key_serves_every_row():
    rates = pd.DataFrame({"bought_at": days(np.arange(0, 220, 5)), "rate": np.arange(44.0)})
    model = fit({"rates": Related(rates, on=[])})
    assert counts_events(model.join(X, {"rates": rates}), X.assign(customer=0), rates.assign(customer=0), "rates")


def test_a_child_table_needs_no_times_where_each_key_has_one_row():
    baskets = pd.DataFrame({"basket": range(40)})
    items = pd.DataFrame({"basket": np.repeat(range(40), 1 + 2 * y), "price": 2.0})
    model = fit({"items": items}, baskets)
    assert links_of(model) == [("items", "children", {"basket": "basket"})]
    assert model.join(baskets, {"items": items})["count of items"].tolist() == (1 + 2 * y).tolist()


def test_times_may_be_plain_numbers():
    rows = X.assign(week=(X["at"] - days(0)).dt.days // 7).drop(columns="at")
    log = LINES.assign(week=(LINES["bought_at"] - days(0)).dt.days // 7).drop(columns="bought_at")
    model = fit({"lines": Related(log, delay=1)}, rows)
    in_days = rows.assign(at=days(7 * (rows["week"] - 1))), log.assign(bought_at=days(7 * log["week"]))
    assert counts_events(model.join(rows, {"lines": log}), *in_days)


def test_a_delay_hides_the_latest_events():
    model = fit({"lines": Related(LINES, delay="3D")})
    flat = model.join(X, {"lines": LINES})
    assert counts_events(flat, X.assign(at=X["at"] - pd.Timedelta("3D")), LINES)
    assert not counts_events(flat, X, LINES)
    with pytest.raises(PiperError, match="'lines' was not fitted with delay='1D'"):
        model.predict(X, {"lines": Related(LINES, delay="1D")})


@pytest.mark.parametrize(("period", "length"), [("D", "1D"), ("M", "31D")])
def test_an_event_that_is_dated_by_its_day_or_month_is_seen_only_after_that(period, length):
    rows = X.assign(at=X["at"] + pd.Timedelta("12h"))
    periods = LINES["bought_at"].dt.to_period(period)
    log = LINES.assign(bought_at=periods.dt.start_time)
    model = fit({"lines": log}, rows)
    flat = model.join(rows, {"lines": log})
    assert counts_events(flat, rows.assign(at=rows["at"] - pd.Timedelta(length)), log)
    assert not counts_events(flat, rows, log)


def test_a_log_of_only_three_months_is_dated_by_its_month_too():
    rows = X.assign(at=X["at"] + pd.Timedelta("12h"))
    log = LINES.assign(bought_at=LINES["bought_at"].dt.to_period("M").dt.start_time)
    log = log[log["bought_at"] > log["bought_at"].max() - pd.Timedelta("70D")]
    assert log["bought_at"].nunique() == 3
    flat = fit({"lines": log}, rows).join(rows, {"lines": log})
    assert counts_events(flat, rows.assign(at=rows["at"] - pd.Timedelta("31D")), log)
    assert not counts_events(flat, rows.assign(at=rows["at"] - pd.Timedelta("1D")), log)


BY_DAY = LINES.assign(bought_at=LINES["bought_at"].dt.normalize())


def test_a_model_that_was_fitted_at_midnight_hides_the_rest_of_the_day_from_a_row_at_noon():
    model = fit({"lines": BY_DAY})
    assert counts_events(model.join(X, {"lines": BY_DAY}), X, BY_DAY)
    at_noon = X.assign(at=X["at"] + pd.Timedelta("12h"))
    later = pd.concat([BY_DAY, X.rename(columns={"at": "bought_at"}).assign(product=100, amount=1.0)])
    assert counts_events(model.join(at_noon, {"lines": later}), X, later)


@pytest.mark.parametrize(("hour", "delay"), [("0h", "12h"), ("12h", "1D")])
def test_a_delay_begins_when_the_day_of_an_event_has_ended(hour, delay):
    """A purchase late yesterday has not arrived in either case."""
    rows = X.assign(at=X["at"] + pd.Timedelta(hour))
    log = pd.concat([BY_DAY, BY_DAY[: len(X)].assign(customer=X["customer"], bought_at=X["at"] - pd.Timedelta("1D"))])
    flat = fit({"lines": Related(log, delay=delay)}, rows).join(rows, {"lines": log})
    assert counts_events(flat, X.assign(at=X["at"] - pd.Timedelta("1D")), log)


def test_rows_at_the_start_of_a_month_see_the_last_one_and_rows_within_it_are_then_refused():
    rows = X.assign(at=X["at"].dt.to_period("M").dt.start_time)
    log = LINES.assign(bought_at=LINES["bought_at"].dt.to_period("M").dt.start_time)
    model = fit({"lines": log}, rows)
    assert counts_events(model.join(rows, {"lines": log}), rows, log)
    with pytest.raises(PiperError, match="a row within a month would see all of it"):
        model.predict(X, {"lines": log})


def test_a_lookup_table_that_no_longer_matches_its_log_is_an_error():
    lines = LINES.assign(product=np.arange(len(LINES)) % 30)
    products = pd.DataFrame({"product": range(30), "price": np.linspace(1, 9, 30)})
    model = fit({"lines": lines, "products": products})
    with pytest.raises(PiperError, match="No row of 'lines' matches one of 'products' by 'product', and 100% did"):
        model.predict(X, {"lines": lines, "products": products.assign(product=range(100, 130))})
    with pytest.warns(PiperWarning, match="Only 20% of the rows of 'lines' match one of 'products'"):
        model.predict(X, {"lines": lines, "products": products[:6]})


def test_a_stray_date_far_ahead_does_not_hide_that_a_log_is_out_of_date():
    model = fit({"lines": LINES})
    old = pd.concat([LINES[LINES["bought_at"] < days(90)], LINES[:1].assign(bought_at=days(9000))])
    with pytest.raises(PiperError, match="It is out of date"):
        model.predict(X, {"lines": old})


def test_a_key_that_is_repeated_in_a_lookup_table_never_multiplies_the_rows():
    many = pd.DataFrame({"customer": range(1, 41), "age": range(20, 60)})
    with pytest.warns(PiperWarning, match="Leaving out 1 rows of 'customers', which repeat others exactly"):
        model = fit({"customers": pd.concat([many, many[:1]])})
    assert model.join(X, {"customers": pd.concat([many, many])})["age in customers"].tolist() == [*range(20, 30)] * 4
    conflicting = pd.concat([many, many[2:3].assign(age=99)])
    with pytest.raises(PiperError, match="now has different rows for '3'"):
        model.predict(X, {"customers": conflicting})
    with pytest.warns(PiperWarning, match="different rows for a few keys.*One such key is '3'"):
        model = fit({"customers": conflicting})
    assert model.join(X, {"customers": conflicting})["count of customers"].tolist() == [1, 1, 2, *[1] * 7] * 4


def test_a_lookup_table_may_have_dates_that_lie_before_its_rows():
    customers = CUSTOMERS.assign(born=days(-9000), joined=days(np.arange(10)))
    assert links_of(fit({"customers": customers})) == [("customers", "lookup", {"customer": "customer"})]


LATER_DATES = CUSTOMERS.assign(last_seen=days(150))
MORE_PRODUCTS = pd.DataFrame({"product": range(100, 160), "aisle": "food"})
REFUSED = {
    "two times": ({"lines": LINES.assign(paid_at=days(7))}, "several columns of times: 'bought_at', 'paid_at'"),
    "a later date in a lookup": ({"customers": LATER_DATES}, "'last_seen' of 'customers' holds times that are not"),
    "a later date two steps away": (
        {"lines": LINES, "products": PRODUCTS.assign(withdrawn=days(150))},
        "'withdrawn' of 'products' holds times that are not before those of the rows of 'lines'",
    ),
    "a log without its times": ({"lines": LINES.drop(columns="bought_at")}, "an early row could see what came later"),
    "times that cannot be read": ({"lines": LINES.assign(bought_at="lately")}, "'bought_at' of 'lines' may say when"),
    "declared times that cannot be read": (
        {"lines": Related(LINES.assign(bought_at="lately"), time="bought_at")},
        "must hold dates or numbers. It has 'lately'",
    ),
    "numbers against dates": ({"lines": Related(LINES, time="product")}, "Cannot compare the dates in column 'at'"),
    "only later events": ({"lines": LINES.assign(bought_at=days(300))}, "No row can see any event of 'lines'"),
    "only later events of each key": (
        {"lines": pd.concat([LINES.assign(bought_at=days(190)), LINES.assign(customer=99)])},
        "none with its key lies before its time in 'at'",
    ),
    "the target": ({"customers": CUSTOMERS.assign(is_big=True)}, "a column named like the target, 'is_big'"),
    "no key": ({"products": PRODUCTS}, "'products' shares no key with the main table"),
    "no match": ({"lines": LINES.assign(customer="C7")}, "No row of the main table matches.*'1'.*'C7'"),
    "a misspelled key": ({"lines": Related(LINES, on="custmer")}, "no column 'custmer'. Did you mean 'customer'"),
    "a key of one table alone": ({"lines": Related(LINES, on="amount")}, "the main table has no column 'amount'"),
    "a misspelled time": ({"lines": Related(LINES, time="bought")}, "no column 'bought'. Did you mean 'bought_at'"),
    "a misspelled parent": (TABLES | {"products": Related(PRODUCTS, to="line")}, "Did you mean 'lines'"),
    "three steps": (
        TABLES | {"aisles": Related(pd.DataFrame({"aisle": ["food"], "floor": [1]}), to="products")},
        "'aisles' is more than two links away",
    ),
    "two rows for a product": (
        {"lines": LINES, "products": pd.concat([MORE_PRODUCTS, MORE_PRODUCTS[:1].assign(aisle="toys")])},
        "different rows for the key '100'",
    ),
    "a delay without a unit": ({"lines": Related(LINES, delay=2)}, "delay needs a unit"),
    "a delay into the future": ({"lines": Related(LINES, delay="-1D")}, "delay must be a length of time"),
    "a delay without times": ({"customers": Related(CUSTOMERS, delay="1D")}, "has a delay and no times"),
    "an empty table": ({"lines": LINES[:0]}, "'lines' is empty"),
    "no names": ([LINES], "related must map a name to each table"),
    "no table": ({"lines": "lines.csv"}, "'lines' must have named columns; got str"),
}


@pytest.mark.parametrize(("related", "message"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_linked_safely_is_refused(related, message):
    with pytest.raises(PiperError, match=message):
        fit(related)


@pytest.mark.parametrize(
    ("rows", "time", "message"),
    [
        (X[["customer"]], "auto", "The main table has no dates. Name that column with time= or --time"),
        (X.assign(joined=days(3)), "auto", "several columns of times: 'at', 'joined'"),
        (X.rename(columns={"at": "closed_at"}), "auto", "Its only time, 'closed_at', may be later than that"),
        (X, None, "With time=None the rows have none"),
        (X.assign(at=X["at"].mask(X.index == 3)), "at", "'at' needs a time in every row"),
        (X.assign(amount=7), "at", "Cannot tell which key links 'lines'.*--related-on lines=customer"),
        (X.assign(id=range(40)), "at", "with which it shares 'customer', 'id'"),
        (X.to_numpy(), "auto", "X must have named columns"),
    ],
)
def test_rows_that_leave_the_link_open_are_refused(rows, time, message):
    log = LINES.assign(amount=LINES["amount"].round())
    with pytest.raises(PiperError, match=message):
        fit({"lines": log.assign(id=range(len(log)))}, rows, time=time)


def test_the_options_that_an_error_names_settle_it():
    related = {
        "lines": Related(LINES.assign(paid_at=days(7)), time="bought_at"),
        "customers": Related(LATER_DATES, time=None),
        "exits": Related(LATER_DATES, time="last_seen"),
    }
    flat = fit(related).join(X, related)
    assert counts_events(flat, X, LINES)
    assert flat["age in customers"].tolist() == CUSTOMERS["age"].tolist() * 4
    assert counts_events(flat, X, LATER_DATES.assign(bought_at=days(150)), "exits")
