seed: 0

record:
  # A table's path starts at `folder`. A file that changes is measured again.
  datasets:
$datasets
  candidates: $candidates  # pipelines, of at most 150. Raising it measures only the new ones
  measure:             # a change here measures everything again
    version: 1
    max_rows: $max_rows       # to train and validate on
    max_test_rows: 3000  # or 30% of a smaller table
    rounds_seconds: 8    # then boosting and networks stop with what they have
    timeout: 30          # seconds

folder: .
download: {timeout: 120, attempts: 3}  # for an entry such as openml:31
n_jobs: -1     # every core
cluster: null  # or a Dask scheduler's address

meta_features:
  version: 1
  max_rows: 500
  max_columns: 20
  max_classes: 10
  measures:
    general: [freq_class]
    statistical: [cor, kurtosis, skewness, sparsity, nr_outliers]
    info-theory: [attr_ent, class_ent, mut_inf]
    landmarking: [best_node, linear_discr, naive_bayes, one_nn, random_node]

replay:
  seconds: $seconds
  workers: 2
  groups: 5  # of tables, which are left out in turn

# Forests that rate a search's next steps. An entry may have model, features, caution and settings.
variants:
  forest: {}

# Classes of your own. To add the example, write in place of the next line:
#   heuristics:
#     mine: {file: my_heuristics.py, class: GainPerSecond}
heuristics: {}

register:
  variants_experiment: piper-heuristics
  name: piper-surrogate
  portfolio_name: piper-portfolio
