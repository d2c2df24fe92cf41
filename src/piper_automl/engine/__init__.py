"""Running trials: a pipeline's graph, on folds."""
