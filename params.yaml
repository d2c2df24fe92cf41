# Every setting of `dvc repro`. docs/surrogate.md says what a change to each one recomputes.

seed: 0

# An entry is openml:ID, sklearn:NAME, or {source: path/to/table.csv, target: column}.
datasets:
  - openml:11    # balance-scale
  - openml:27    # colic
  - openml:37    # diabetes
  - openml:38    # sick
  - openml:44    # spambase
  - openml:60    # waveform-5000
  - openml:181   # yeast
  - openml:182   # satimage
  - openml:307   # vowel
  - openml:1046  # mozilla4
  - openml:1471  # eeg-eye-state
  - openml:1479  # hill-valley
  - openml:1480  # ilpd
  - openml:1497  # wall-robot-navigation
  - openml:4534  # PhishingWebsites

download:
  timeout: 120  # seconds for one attempt at one dataset
  attempts: 3

sample:
  structures: 100  # for each dataset
  shared: 30       # of those, the same on every dataset
  grammar:
    name: paper
    max_length: 6
    max_width: 4
    max_operators: 8

split:
  max_rows: 2000
  test_share: 0.3

labels:
  # Raise this when a change to the engine or the operators changes what a trial scores. A test says when.
  version: 1
  operators: paper
  folds: 3
  trials: 25
  random_trials: 10
  trial_timeout: 60  # seconds

# Where trials run. Neither changes any result.
n_jobs: -1     # every core
cluster: null  # or a Dask scheduler's address

meta_features:
  # Raise this, and VERSION in surrogate/meta_features.py, when a change to the code changes the values.
  version: 1
  max_rows: 500
  max_columns: 20
  max_classes: 10
  measures:
    general: [freq_class]
    statistical: [cor, kurtosis, skewness, sparsity, nr_outliers]
    info-theory: [attr_ent, class_ent, mut_inf]
    landmarking: [best_node, linear_discr, naive_bayes, one_nn, random_node]

# The paper's forest, which is also the variant `paper`.
forest:
  n_estimators: 200
  min_samples_leaf: 5
  max_features: 0.5

# The labels that variants learn from and are judged on, measured on `datasets` and `portfolio.more_datasets`.
survey:
  sample:
    structures: 32  # for each dataset, within `sample.grammar`
    shared: 16
  measure:
    # Raise this when a change to the engine or the default operators changes what a trial scores.
    version: 1
    training_rows: 500  # or half of a smaller table
    test_rows: 1000
    max_columns: 60
    max_classes: 10
    folds: 3
    trials: 11   # as many as there are estimators, so that each comes last once
    timeout: 60  # seconds
  samples: 2  # of each table's rows, each with its own seed. A label is their mean
  best_of: 2  # a label is the mean test score of validation's choice among so many trials
  groups: 10  # of datasets, which are left out in turn

# Each is a DVC stage and an MLflow run. docs/heuristics.md says what an entry can hold.
variants:
  # The model
  forest-accuracy: {model: forest, label: accuracy, features: [counts, table]}
  forest-counts-table: {model: forest, features: [counts, table]}
  ranker-counts-table: {model: ranker, features: [counts, table]}
  extra-trees-counts-table: {model: extra-trees, features: [counts, table]}
  # The features
  forest-counts: {model: forest, features: [counts]}
  forest-flow: {model: forest, features: [counts, flow]}
  forest-flow-table: {model: forest, features: [counts, flow, table]}
  extra-trees-flow-table: {model: extra-trees, features: [counts, flow, table]}
  ranker-flow: {model: ranker, features: [counts, flow]}
  ranker-flow-table: {model: ranker, features: [counts, flow, table]}
  # The search. Of one completion, the mean is the maximum.
  search-1: {model: forest, search: {completions: 1}}
  search-mean-10: {model: forest, search: {completions: 10, aggregate: mean}}
  search-max-10: {model: forest, search: {completions: 10, aggregate: max}}
  search-mean-50: {model: forest, search: {completions: 50, aggregate: mean}}
  search-max-50: {model: forest, search: {completions: 50, aggregate: max}}
  # The baselines
  random: {model: random}
  simple: {model: simple}
  best-on-average: {model: best-on-average}

register:
  experiment: piper-surrogate
  variants_experiment: piper-heuristics
  name: piper-surrogate  # under a new one, the best variant is the champion at once
  aliases: [paper]  # of the paper's forest

portfolio:
  # It is learned on `datasets` and on these, which are entries of the same kind.
  more_datasets:
    - openml:2
    - openml:6
    - openml:24
    - openml:26
    - openml:32
    - openml:35
    - openml:39
    - openml:56
    - openml:151
    - openml:184
    - openml:311
    - openml:389
    - openml:458
    - openml:722
    - openml:1050
    - openml:1063
    - openml:1068
    - openml:1462
    - openml:1498
    - openml:1506
    - openml:1515
    - openml:1548
    - openml:1555
    - openml:40983
    - openml:40994
  # How many pipelines to draw of each family. Raising a number keeps those that were drawn before.
  candidates:
    LightGBM: 30
    KernelRidge: 48
    Network: 28
    ExtraTrees: 12
    RandomForest: 8
    LogisticRegression: 14
    Discriminant: 12
    LinearSVC: 4
    GaussianNB: 2
    MultinomialNB: 2
    deep networks: 8
    sharp kernels: 8
    wide boosting: 4
  measure:
    # Raise this when a change to the engine or the default operators changes what a candidate predicts.
    version: 1
    folds: 5
    max_rows: 2000       # for cross-validation, and to validate on in a large table
    large_from: 8000     # rows. A large table is split once
    max_training_rows: 10000
    boosting_seconds: 3  # then boosting stops with what it has
    timeout: 8           # seconds
  choose:
    size: 80
  register:
    experiment: piper-portfolio
    name: piper-portfolio
    aliases: [champion]
