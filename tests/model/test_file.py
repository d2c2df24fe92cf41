import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from support import DATA, piper, quick

from piper_automl import DAUB, BestFirst, PiperError, load

CALLS = []


class Foreign:
    def __init__(self):
        self.value = 1

    def __setstate__(self, state):
        CALLS.append(state)


@pytest.fixture(scope="module")
def saved(credit_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.piper"
    credit_model.save(path)
    return path


def rewrite(source, path, header=lambda header: None, content=lambda content: None):
    with zipfile.ZipFile(source) as archive:
        plain, payload = json.loads(archive.read("model.json")), archive.read("fitted.skops")
    fitted = skops.io.loads(payload, trusted=skops.io.get_untrusted_types(data=payload))
    header(plain)
    content(fitted)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(plain))
        archive.writestr("fitted.skops", skops.io.dumps(fitted))
    return path


def test_a_loaded_model_is_the_saved_one(credit, credit_model, saved):
    loaded = load(saved)
    assert np.array_equal(loaded.predict_proba(credit[0]), credit_model.predict_proba(credit[0]))
    assert loaded.get_params() == credit_model.get_params()
    assert (loaded.structure_, loaded.best_score_) == (credit_model.structure_, credit_model.best_score_)
    pd.testing.assert_frame_equal(loaded.leaderboard_, credit_model.leaderboard_)


def test_foreign_code_runs_only_when_it_is_trusted_by_name(saved, tmp_path):
    path = rewrite(saved, tmp_path / "foreign.piper", content=lambda content: content.update(extra=Foreign()))
    name = f"{Foreign.__module__}.Foreign"
    with pytest.raises(PiperError, match=name):
        load(path, trusted=["something.Else"])
    assert not CALLS
    load(path, trusted=[name])
    assert CALLS == [{"value": 1}]


def test_the_file_holds_no_path_and_no_scorer_code(credit, tmp_path):
    search = BestFirst(max_length=np.int64(2))
    model = quick(structure=None, search=search, surrogate=DATA / "surrogate-v1.npz", scoring=lambda *_: 1.0)
    model.fit(*credit).save(tmp_path / "model.piper")
    with zipfile.ZipFile(tmp_path / "model.piper") as archive:
        assert not any(str(DATA).encode() in archive.read(name) for name in archive.namelist())
    loaded = load(tmp_path / "model.piper")
    assert (loaded.search, loaded.scoring) == (search, "<lambda>")


def test_unreadable_files_get_a_clear_error(saved, tmp_path):
    (tmp_path / "cut.piper").write_bytes(saved.read_bytes()[:-100])
    rewrite(saved, tmp_path / "newer.piper", header=lambda header: header.update(format=99))
    for name, message in {"cut": "damaged", "newer": "format 99.*Upgrade", "absent": "No such file"}.items():
        with pytest.raises(PiperError, match=message):
            load(tmp_path / f"{name}.piper")


def test_under_another_scikit_learn_it_opens_only_if_it_predicts_the_same(credit_model, saved, tmp_path):
    def older(header):
        header["versions"]["scikit-learn"] = "1.2.3"

    assert load(rewrite(saved, tmp_path / "same.piper", older)).structure_ == credit_model.structure_
    drifted = rewrite(saved, tmp_path / "drifted.piper", older, lambda content: content["probe_predictions"].fill(0))
    with pytest.raises(PiperError, match=r"Install scikit-learn==1\.2\.3"):
        load(drifted)


def test_a_failed_save_leaves_the_earlier_file(credit_model, tmp_path, monkeypatch):
    def disk_full(content):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.piper").write_text("earlier")
    monkeypatch.setattr(skops.io, "dumps", disk_full)
    with pytest.raises(PiperError, match="No space left"):
        credit_model.save(tmp_path / "model.piper")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("version", "optimizer", "sample_rows"),
    [(1, "auto", set()), (2, DAUB(candidates=2), {100, 200}), *((each, "auto", set()) for each in (3, 4, 5))],
)
def test_a_model_of_each_format_still_predicts_the_same(version, optimizer, sample_rows):
    model = load(DATA / f"model-v{version}.piper")
    expected = json.loads((DATA / f"model-v{version}.json").read_text())
    assert (model.optimizer, set(model.leaderboard_["sample_rows"].dropna())) == (optimizer, sample_rows)
    assert (model.structure_, len(model.leaderboard_)) == (expected["structure"], expected["trials"])
    assert model.predict_proba(pd.DataFrame(expected["rows"])) == pytest.approx(np.array(expected["scores"]))


def test_a_model_of_a_sparse_matrix_still_predicts_the_same():
    expected = json.loads((DATA / "model-v5-sparse.json").read_text())
    predicted = load(DATA / "model-v5-sparse.piper").predict(sparse.csr_array(np.array(expected["rows"])))
    assert predicted == pytest.approx(expected["predicted"], abs=1e-5)


@pytest.mark.parametrize("name", ["v5", "v5-regression", "v5-compact"])
def test_a_model_of_format_5_keeps_its_rule_intervals_summaries_and_cost(name):
    model, expected = load(DATA / f"model-{name}.piper"), json.loads((DATA / f"model-{name}.json").read_text())
    X = pd.DataFrame(expected["rows"])
    assert model.predict(X).tolist() == pytest.approx(expected["predicted"])
    assert model.importance().to_dict() == pytest.approx(expected["importance"])
    assert model.drift(X)["change"].to_dict() == pytest.approx(expected["drift"])
    assert model.compaction_ == expected.get("compaction")
    if "intervals" in expected:
        assert model.predict_interval(X) == pytest.approx(np.array(expected["intervals"]))
    else:
        assert (model.costs, model.threshold) == ({("yes", "no"): 5}, 0.3)


def test_a_model_of_format_6_keeps_its_families_bounds_and_knowledge_of_its_training_rows(tmp_path):
    path, expected = DATA / "model-v6.piper", json.loads((DATA / "model-v6.json").read_text())
    model, X = load(path), pd.DataFrame(expected["rows"])
    assert model.structure_ == expected["structure"] and model.predict(X).tolist() == pytest.approx(
        expected["predicted"]
    )
    assert model.predict_interval(X) == pytest.approx(np.array(expected["intervals"]))
    assert "last known value" in piper("show", path).stdout
    pd.DataFrame(expected["training_rows"]).to_csv(tmp_path / "seen.csv", index=False)
    assert "30" in piper("evaluate", path, tmp_path / "seen.csv", status=2).stderr
