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

n_jobs: -1  # every core; it does not change any result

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

forest:
  n_estimators: 200
  min_samples_leaf: 5
  max_features: 0.5

register:
  experiment: piper-surrogate
  name: piper-surrogate
  aliases: [champion, paper]
