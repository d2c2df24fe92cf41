"""The groups of learners, which stored heuristics were learned with."""

from piper_automl.surrogate.similarity import group_of


def test_each_released_learner_keeps_its_group():
    groups = {
        "boosting": ["LightGBM"],
        "forest": ["ExtraTrees", "RandomForest"],
        "smooth": ["KernelRidge", "Network"],
        "embedding": ["EmbeddingNetwork"],
        "neighbours": ["KNeighbors"],
        "linear": ["LogisticRegression", "SparseLinear", "Quadratic", "GradientBoosting", "OneOfMyOwn"],
    }
    expected = {learner: group for group, learners in groups.items() for learner in learners}
    assert {learner: group_of(learner) for learner in expected} == expected
