"""The parts of their docstrings that the classifier and the regressor share, indented as in a class."""

SHARED_PARAMETERS = """\
time_budget : float or None, default=60
        The seconds that the whole of `fit` may take. With None there is no limit, and `max_trials` is required.
    max_trials : int, optional
        The largest number of pipelines to try. With `time_budget=None` and a seed, a fit gives the same model each
        time on the same number of cores.
    monotone : dict, optional
        Monotonic constraints, as a mapping from columns to 1 or -1. As such a column rises, the prediction never
        falls (1) or never rises (-1). For two classes, the prediction is the probability of the positive class.
        Estimators that cannot obey the constraints are left out.
    search : str or BestFirst, default="auto"
        "auto" tries many pipelines and builds an ensemble. "piper", "piper-x" and "piper-z" are the searches of the
        PIPER paper, which return one pipeline. A `BestFirst` sets their details.
    structure : str or Structure, optional
        A shape of pipeline, such as "(N&words)>boosting" or "(t&e)>e". PIPER then skips the search, and optimizes
        only this structure.
    optimizer : str, optimizer settings or class, default="auto"
        The algorithm that chooses operators and parameters within a structure. It is "auto", "hyperopt", "admm",
        "admm-blds", "blds", "blds-2", "blds-warm", "cmab", "daub", "hyperband", "mosaic" or "random". It can also
        be an `ADMM`, `BLDS`, `CMAB` or `DAUB`, or a class of your own. "auto" means hyperopt, or ADMM if one of the
        paper's searches uses a grammar without families. An optimizer that does not tune parameters may run out of
        pipelines and return early. Under the paper's searches, a best pipeline that was trained on a sample is
        fitted again on all rows if time allows.
    operators : str or list, default="default"
        The transformers and estimators to choose from. It is "default", "paper", or a list. The list may hold those
        two words, names of operators, scikit-learn objects and `CustomOperator` objects.
    surrogate : str or path, optional
        The model that rates structures. The default is "champion", the best one that comes with PIPER. It can also
        be "paper", "fixed-order", "random", the path of a file, or an MLflow address such as
        "models:/piper-surrogate@champion".
    portfolio : str or path, optional
        The ordered list of pipelines from which `search="auto"` starts. It is the path of a file, or an MLflow
        address such as "models:/piper-portfolio@champion". The default comes with PIPER.
    max_members : int, optional
        The largest number of pipelines in the ensemble that `search="auto"` builds. 1 gives a single pipeline.
    cv : int, splitter or list, optional
        A number of folds, a scikit-learn splitter or a list of splits. By default PIPER chooses what suits the
        table and the time budget. The paper's searches then use 5 folds, or 3 above 5,000 rows, or fewer if time is
        short.
    holdout : float, default=0
        The share of the rows, up to 0.5, to keep out of the fit and to test the model on.
    time : str, int or None, default="auto"
        The column by which to score the model on later rows than it was trained on. "auto" looks for a date that is
        in order, either throughout the table or within the values of another column. None shuffles the rows. Rows
        with the same time stay together, and an integer `cv` is the number of periods to validate on. If there are
        groups too, the scored rows are later rows of other groups.
    gap : str, timedelta or number, optional
        The time to leave between the training rows and the rows that are validated or held out, such as "28D". Give
        it if a row's target becomes known only that long after the row's time.
    n_jobs : int, default=-1
        The number of worker processes that run trials, and of threads that predict. -1 means one for each core.
    memory_limit : int or str, optional
        The memory that the workers and the cache may use, in bytes or as text such as "4GB". The default is three
        quarters of the free memory.
    cluster : str, optional
        The address of a Dask scheduler, whose workers then run the trials.
    run_dir : str or path, optional
        A folder in which to store the trials. A later fit with the same folder resumes the search.
    mlflow_experiment : str, optional
        The name of an MLflow experiment in which to log the settings, the scores and the model.
    mlflow_whole_model : bool, default=False
        Whether to upload the model with any training rows that it holds. By default MLflow gets a copy without
        them.
    random_state : int or RandomState, optional
        The random seed.
    verbose : int, default=0
        1 prints progress to standard error, and 2 prints every trial.
    trusted : list of str, optional
        The names of classes that the surrogate may use although they are not PIPER's own, as in `load`."""

SHARED_ATTRIBUTES = """\
best_score_ : float
        The validation score on which the model was chosen. Higher is better.
    holdout_score_ : float or None
        The same score on the held-out rows. It is None if no rows were held out, or if the fit warned that no score
        can show how the model will do on new rows.
    structure_ : str
        The model's structure. It names families if the structure that was given or searched for does, and otherwise
        uses the paper's `t` and `e`. An ensemble is written as its members joined by `&`, followed by `>e`.
    leaderboard_ : DataFrame
        A row for each trial, starting with the chosen one. That is the ensemble even if a single trial scored
        better. The columns are `trial`, `score`, `log_loss` (`loss` in regression), `structure`, `pipeline`,
        `status`, `reason`, `seconds`, `elapsed`, `sample_rows` (empty if the trial had all rows), `weight` in the
        ensemble, `origin`, `expected_gain` and `gain`. The status is "ok", "failed" (it raised an error), "crashed"
        (its worker died), "timeout", "stopped" (the fit ended first), "outdated" (a resumed fit validates on other
        rows) or "fallback" (the small forest that is fitted if no trial succeeds).
    warnings_ : list of str
        The warnings that the fit gave.
    links_ : DataFrame or None
        A row for each link to a related table. The columns are `table`, `kind`, `to` (the table that it is linked
        to, if that is not X), `on`, `time`, `delay` in seconds, `matched` (the share of rows that found a match)
        and `found` (what PIPER detected by itself).
    surrogate_ : object or None
        The `address`, `version` and `digest` of the surrogate that guided the search. It is None if there was no
        search.
    mlflow_run_id_ : str
        The id of the MLflow run in which the fit was logged. It exists only if `mlflow_experiment` is set."""

SHARED_NOTES = """A saved model records a scorer, splitter, optimizer or operator of your own only by its name. It
    does not record `memory_limit`, `cluster` or `run_dir`. Set these again before you fit a loaded model."""
