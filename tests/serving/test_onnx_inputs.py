"""What an ONNX file says that its inputs take, and what it does with other spellings."""

import json
import unicodedata
from datetime import date

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import model_of, quick

from piper_automl import PiperRegressor
from piper_automl.serving.onnx.file import onnx_of

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
TOWNS = [
    *("Zürich", "São Paulo", "Việt Trì", "서울", "ガーデン", "Straße 1", "İzmir", "Αθήνας", "a", "A", "0.5", "0"),
    unicodedata.normalize("NFD", "Besançon"),
]
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
RESPELLINGS = [
    *(lambda text, form=form: unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKD")),
    str.upper,
    str.lower,
    lambda text: f"\N{NO-BREAK SPACE}{text}\t".replace(" ", " \N{IDEOGRAPHIC SPACE}"),
    lambda text: text if text[:1].isdigit() else text.translate(FULL_WIDTH),
    lambda text: text.replace("ệ", "ê\N{COMBINING DOT BELOW}").replace("ガーデン", "ｶﾞｰﾃﾞﾝ"),
]
AS_WRITTEN = {"rate": "12.5%", "wait": "1:30:00", "power": "74 bhp", "price": "$1,200.50", "member": True}
AS_DESCRIBED = {"rate": 0.125, "wait": 5400, "power": 74, "price": 1200.5, "member": 1}


@pytest.fixture(scope="module")
def exported():
    random, rows = np.random.default_rng(0), 260
    numbers, towns = random.integers(1, 99, (4, rows)), np.arange(rows) % len(TOWNS)
    X = pd.DataFrame(
        {
            "rate": [f"{each / 4}%" for each in numbers[0]],
            "wait": [f"{each // 20}:{each % 60:02}:00" for each in numbers[1]],
            "power": [f"{each} bhp" for each in numbers[2]],
            "price": [f"${each * 31.5:,.2f}" for each in numbers[3]],
            "member": random.random(rows) < 0.5,
            "town": np.array(TOWNS)[towns],
            "day": (np.datetime64("2020-01-01") + random.integers(900, size=rows)).astype(str),
        }
    )
    X.loc[::23, "town"] = None
    model = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X, numbers.sum(axis=0) + 10 * towns + X["member"])
    return model, onnxruntime.InferenceSession(onnx_of(model_of(model)))


def served(session, town="a", day="2021-01-01"):
    inputs = {name: np.array([value], float) for name, value in AS_DESCRIBED.items()}
    return session.run(None, inputs | {"town": np.array([town], object), "day": np.array([day], object)})[0]


def predicted(model, town="a", day="2021-01-01"):
    return pytest.approx(model.predict(pd.DataFrame([AS_WRITTEN | {"town": town, "day": day}])), abs=1e-5)


def test_the_file_gives_each_inputs_unit_and_following_it_gives_the_models_prediction(exported):
    model, session = exported
    inputs = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    assert list(inputs) == [each.name for each in session.get_inputs()]
    assert [inputs[name]["unit"] for name in AS_WRITTEN] == ["fraction", "seconds", "bhp", None, None]
    for name in ("rate", "wait", "price"):
        assert f"{AS_WRITTEN[name]} is {AS_DESCRIBED[name]}" in inputs[name]["description"]
    assert "1 for true" in inputs["member"]["description"] and inputs["rate"]["training_range"][1] < 1
    assert sorted(inputs["town"]["categories"]) == sorted(TOWNS)
    assert served(session) == predicted(model)


@settings(max_examples=250)
@given(st.sampled_from([*TOWNS, "Zurich", "", "NA"]), st.lists(st.sampled_from(RESPELLINGS), max_size=2))
@example(".50", [])
@example("-0", [])
def test_a_category_is_found_in_the_spellings_that_predict_joins(exported, town, respellings):
    model, session = exported
    for respelled in respellings:
        town = respelled(town)
    assert served(session, town) == predicted(model, town)


@pytest.mark.parametrize("year", [1900, 2000, 2021, 2024])
def test_only_dates_that_exist_are_taken(exported, year):
    model, session = exported
    for month, day in ((month, day) for month in range(1, 13) for day in range(28, 33)):
        text = f"{year}-{month:02}-{day}"
        try:
            date(year, month, day)
        except ValueError:
            with pytest.raises(Exception, match="input 'day' needs real dates"):
                served(session, day=text)
        else:
            assert served(session, day=text) == predicted(model, day=text)


@pytest.mark.parametrize("clock", ["25:00", "12:60", "12:00:61"])
def test_a_time_that_no_clock_shows_is_refused(exported, clock):
    with pytest.raises(Exception, match="input 'day' needs real dates"):
        served(exported[1], day=f"2021-01-01 {clock}")
