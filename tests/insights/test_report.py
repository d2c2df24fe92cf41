"""The report, as Chromium shows it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import confusion_matrix
from sklearn.svm import SVC
from support import DATA, credit_table, info_of, piper, quick

from piper_automl import PiperClassifier, PiperWarning

SCRIPT, IMAGE, TAGS = (
    "<script>document.title='ran'</script>",
    '"><img src=x onerror=alert(1)>',
    "</table>&amp;{{ 7*7 }}",
)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("needs Chromium, which .ci/run installs")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def report(browser, tmp_path):
    def opened(*arguments):
        piper("report", *arguments, "-o", tmp_path / "report.html")
        page, requests = browser.new_page(viewport={"width": 420, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(requests) == 1 and page.evaluate("document.documentElement.scrollWidth") <= 420
        return page

    return opened


def like_html(seed):
    X, y = credit_table(seed=seed)
    X = X.assign(**{TAGS: 1}).rename(columns={"income": SCRIPT, "job": IMAGE})
    return X, y.map({"bad": IMAGE, "good": TAGS}).rename("<b>class</b>")


def matrix_of(page):
    return list(map(int, page.locator("#confusion td").all_inner_texts()))


def test_names_that_look_like_html_stay_text_and_every_part_is_there(report, tmp_path):
    operators = ["Discriminant", "LogisticRegression", "ExtraTrees", "StandardScaler", SVC(kernel="precomputed")]
    with pytest.warns(PiperWarning, match="trials failed"):
        model = quick(structure=None, max_trials=6, operators=operators).fit(*like_html(0))
    model.save(tmp_path / "model.piper")
    page = report(tmp_path / "model.piper")
    assert page.title() == "PIPER: <b>class</b>" and not page.locator("script, img, b").count()
    assert page.locator("#importance td:first-child").all_inner_texts() == [SCRIPT, IMAGE, "age"]
    assert page.locator("#confusion thead th").all_inner_texts()[1:] == [IMAGE, TAGS]
    assert f"(constant): {TAGS}" in page.inner_text("#left-out") and "SVC raised" in page.inner_text("#left-out")
    assert "They chose the model" in page.inner_text("body")
    assert np.trace(np.reshape(matrix_of(page), (2, 2))) / 240 == pytest.approx(model.best_score_)

    boxes = page.get_by_label("The pipeline").locator("g")
    steps = info_of(model).composition.pipeline.steps
    assert boxes.locator("text").all_text_contents() == ["Table", *(step.operator for step in steps), "Prediction"]
    assert all(
        box.locator("text").bounding_box()["width"] < box.locator("rect").bounding_box()["width"] for box in boxes.all()
    )
    scored = model.leaderboard_["score"].count()
    assert (
        page.locator("#leaderboard details").count()
        == page.get_by_label("Score over time").locator("circle").count()
        == scored
    )
    bins = page.get_by_label("Calibration").locator("circle title").all_text_contents()
    assert sum(int(each.split()[0]) for each in bins) == 240

    X, y = like_html(1)
    pd.concat([X, y], axis="columns").to_csv(tmp_path / "new.csv", index=False)
    on_new_rows = report(tmp_path / "model.piper", tmp_path / "new.csv", "--by", IMAGE)
    assert not on_new_rows.locator("script, img, b").count() and IMAGE in on_new_rows.inner_text("#rates")
    assert matrix_of(on_new_rows) == confusion_matrix(y, model.predict(X)).ravel().tolist()


def test_it_opens_with_the_verdict_and_honours_a_rule_that_was_set_after_the_fit(report, credit_model, tmp_path):
    credit_model.save(path := tmp_path / "model.piper")
    page = report(path, "--cost", "good", "bad", 4)
    assert page.locator("h2").all_inner_texts()[::3] == ["Whom to act on", "How it was found"]
    assert "cost about" in page.inner_text("#verdict") and "relies mostly on income, job" in page.inner_text("#verdict")
    assert page.inner_text("#thresholds .present").split()[0] == "0.2" and not page.locator("#confusion").count()
    dots = page.get_by_label("By income").locator("circle title").all_text_contents()
    assert float(dots[0].split()[1]) < 0.2 and float(dots[-1].split()[1]) > 0.8
    assert page.get_by_label("By job").locator("circle title").first.text_content().startswith("pilot")

    X, y = credit_table(seed=1)
    pd.concat([X := X.assign(age=12 * X["age"]), y], axis="columns").to_csv(data := tmp_path / "new.csv", index=False)
    page, is_chosen = report(path, data, "--threshold", 0.25, "--by", "job"), credit_model.predict_proba(X)[:, 1] > 0.25
    shares = is_chosen.mean(), (y[is_chosen] == "good").mean(), is_chosen[y == "good"].mean()
    assert page.inner_text("#thresholds .present").split()[:4] == ["0.25", *(f"{each:.1%}" for each in shares)]
    assert page.locator("#lift tr").count() == 11 and page.locator("#segments tr").count() == 5
    rates = [row.locator("td").all_inner_texts() for row in page.locator("#rates tr").all()[1:]]
    pilots = next(row for row in rates if row[0] == "pilot")
    assert pilots[2].startswith(f"{is_chosen[X['job'] == 'pilot'].mean():.1%} (") and len(rates) == 4
    assert "differ in the share that is predicted 'good'" in page.inner_text("#disparities")
    assert credit_model.record_["data_hash"] in page.inner_text("#record")
    assert "'age' is unlike the training rows" in page.inner_text("#cautions")


def test_plots_side_by_side_are_level_though_one_caption_is_longer(report, tmp_path):
    X, y = credit_table()
    quick(operators="GaussianNB").fit(X, y.replace("good", "paid back in full, " * 5 + "on time")).save(tmp_path / "m")
    page = report(tmp_path / "m")
    page.set_viewport_size({"width": 1200, "height": 800})
    left, right = (page.get_by_label(name, exact=True).bounding_box() for name in ("Precision and recall", "Cost"))
    assert left["x"] < right["x"] and left["y"] == pytest.approx(right["y"], abs=1)


def test_many_classes_are_taken_together_without_losing_a_row(report, tmp_path):
    y = np.arange(300) % 20
    quick(operators="GaussianNB").fit(np.random.default_rng(0).normal(y[:, None], 1, (300, 2)), y).save(tmp_path / "m")
    page = report(tmp_path / "m")
    assert sum(matrix_of(page)) == 300 and page.locator("#confusion thead th").last.inner_text() == "9 others"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_model_of_an_earlier_format_has_a_report_that_says_what_it_lacks(report, version):
    assert "too old to tell" in report(DATA / f"model-v{version}.piper").inner_text("body")


def test_a_notebook_shows_the_graph_once_there_is_one(credit):
    model = quick(structure="(t&e)>e")
    assert "The pipeline" not in model._repr_mimebundle_()["text/html"]
    shown = model.fit(*credit)._repr_mimebundle_()
    assert shown["text/html"] == model._repr_html_() and shown["text/html"].count("<rect") == 5
    assert shown["text/plain"].startswith(PiperClassifier.__name__)
