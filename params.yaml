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

record:
  # The first so many of stages/record/candidates.txt.
  candidates: 84
  measure:
    # Raise this when a change to the engine or the default operators changes what a pipeline predicts.
    version: 2
    max_rows: 20000      # to train and validate on
    max_test_rows: 3000  # or 30% of a smaller table
    rounds_seconds: 8    # then boosting and networks stop with what they have
    timeout: 30          # seconds
  # As `datasets`, with a `problem` if need be. OpenML's need their `name`. benchmarks/panel/tables.csv has the files' sources.
  datasets:
    - {source: 'openml:2', name: anneal}
    - {source: appointment_no_shows.parquet, target: No-show}
    - {source: arrival_delays.parquet, target: arr_delay, problem: regression}
    - {source: auto_mpg.parquet, target: mpg, problem: regression}
    - {source: avocado_prices.parquet, target: AveragePrice, problem: regression}
    - {source: 'openml:11', name: balance-scale}
    - {source: basket_fraud.parquet, target: fraud_flag}
    - {source: bike_sharing.parquet, target: cnt, problem: regression}
    - {source: bird_strikes.parquet, target: affected_flight}
    - {source: california_housing.parquet, target: medianHouseValue, problem: regression}
    - {source: clothing_reviews.parquet, target: Recommended IND}
    - {source: 'openml:27', name: colic}
    - {source: concrete.parquet, target: strength, problem: regression}
    - {source: cps88wages.parquet, target: wage, problem: regression}
    - {source: 'openml:197', name: cpu_act, problem: regression}
    - {source: 'openml:37', name: diabetes}
    - {source: doctor_visits.parquet, target: visits, problem: regression}
    - {source: 'openml:1471', name: eeg-eye-state}
    - {source: energy_efficiency.parquet, target: heating_load, problem: regression}
    - {source: flight_delays.parquet, target: arrived_late}
    - {source: food_inspections.parquet, target: criticalFound}
    - {source: grant_applications.parquet, target: Grant.Status}
    - {source: 'openml:1479', name: hill-valley}
    - {source: hotel_bookings.parquet, target: is_canceled}
    - {source: hotel_rates.parquet, target: avg_price_per_room, problem: regression}
    - {source: hr_job_change.parquet, target: target}
    - {source: 'openml:1480', name: ilpd}
    - {source: insurance_charges.parquet, target: charges, problem: regression}
    - {source: 'openml:1063', name: kc2}
    - {source: kickstarter.parquet, target: state}
    - {source: 'openml:189', name: kin8nm, problem: regression}
    - {source: late_shipments.parquet, target: delivered_late}
    - {source: lecture_ratings.parquet, target: y, problem: regression}
    - {source: 'openml:6', name: letter}
    - {source: loan_grades.parquet, target: grade}
    - {source: 'openml:1515', name: micro-mass}
    - {source: midwest_survey.parquet, target: Census_Region}
    - {source: 'openml:1046', name: mozilla4}
    - {source: 'openml:311', name: oil_spill}
    - {source: online_shoppers.parquet, target: Revenue}
    - {source: 'openml:1050', name: pc3}
    - {source: 'openml:4534', name: PhishingWebsites}
    - {source: 'openml:722', name: pol}
    - {source: power_plant.parquet, target: PE, problem: regression}
    - {source: 'openml:182', name: satimage}
    - {source: seoul_temperature.parquet, target: Next_Tmax, problem: regression}
    - {source: 'openml:38', name: sick}
    - {source: 'openml:44', name: spambase}
    - {source: student_performance.parquet, target: G3, problem: regression}
    - {source: taxi_tips.parquet, target: tip, problem: regression}
    - {source: telco_churn.parquet, target: churn}
    - {source: travel_insurance.parquet, target: Claim}
    - {source: used_cars_india.parquet, target: selling_price, problem: regression}
    - {source: vehicle_claim_fraud.parquet, target: FraudFound_P}
    - {source: vehicle_coupons.parquet, target: Y}
    - {source: video_game_sales.parquet, target: Global_Sales, problem: regression}
    - {source: 'openml:307', name: vowel}
    - {source: 'openml:1497', name: wall-robot-navigation}
    - {source: 'openml:40983', name: wilt}
    - {source: 'openml:181', name: yeast}

# The grammar whose structures name families. Its keys mean what the paper's above do.
families:
  sample:
    structures: 100        # for each of `datasets`
    record_structures: 30  # for each other table of the record
    # Every table gets these first, without the branches that do not apply to it.
    shared:
      - N>boosting
      - N>forest
      - N>network
      - scale>kernel
      - scale>network
      - scale>linear
      - scale>neighbours
      - (N&dates&means&(words>linear))>boosting
      - (N&arithmetic&dates)>boosting
      - (N&dates&means&(words>linear))>scale>network
      - (indicators&dates&words)>linear
      - (N&dates&(scale>kernel))>boosting
    grammar: {max_length: 6, max_width: 4, max_operators: 6}
  split:
    max_rows: 2000       # to train and validate on
    max_test_rows: 3000  # or 30% of a smaller table
  labels:
    # Raise this when a change to the engine or the default operators changes what a pipeline predicts.
    version: 2
    folds: 3  # under 1,000 rows. A larger table is split once
    trials: 6
    random_trials: 4  # of which the first have default parameters
    trial_timeout: 900  # seconds
  forest:
    n_estimators: 100
    min_samples_leaf: 5
    max_features: 0.5
  # Each is registered under its name. An entry may have model, tables, features and settings.
  forests:
    families: {}
    families-15: {tables: datasets}
    lightgbm: {model: lightgbm}
    without-pymfe: {features: [structure, sizes, probes]}
    structure-only: {features: [structure]}
  groups: 5  # of tables, which are left out in turn

# Where the files of `record.datasets` are. Only measuring needs them.
folder: tables

replay:
  seconds: [1, 2, 5, 10, 20, 60]
  workers: 2
  groups: 5  # of datasets, which are left out in turn

# Forests that rate a search's next steps. docs/heuristics.md says what an entry can hold.
variants:
  forest: {}

# Classes of your own, such as  cheapest: {file: my_heuristics.py, class: Cheapest}
heuristics: {}

# Real searches, which MLflow shows side by side. docs/searches.md says what an entry of `variants` can hold.
searches:
  experiment: piper-searches
  seconds: 10
  cores: 1  # of each search, so that several run at once
  seeds: [0, 1]
  # A result is out of date once its surrogate has been trained anew. Only this runs those searches again.
  repeat_outdated: false
  # No surrogate has learned from these.
  datasets:
    - {source: 'openml:458', name: analcatdata_authorship}
    - {source: 'openml:1548', name: autoUniv-au4-2500}
    - {source: 'openml:1555', name: autoUniv-au6-1000}
    - {source: 'openml:40994', name: climate-model-simulation-crashes}
    - {source: 'openml:35', name: dermatology}
    - {source: 'openml:39', name: ecoli}
    - {source: 'openml:151', name: electricity}
    - {source: 'openml:389', name: fbis.wc}
    - {source: 'openml:184', name: kropt}
    - {source: 'openml:26', name: nursery}
    - {source: 'openml:1068', name: pc1}
    - {source: 'openml:32', name: pendigits}
    - {source: 'openml:1498', name: sa-heart}
    - {source: 'openml:1506', name: thoracic-surgery}
    - {source: 'openml:56', name: vote}
  surrogate: families  # of a variant that names no other
  against: random      # the variant whose loss the others are divided by
  variants:
    piper: {}  # the maximum of 50 completions
    max-of-10: {completions: 10}
    one-completion: {completions: 1}
    mean-of-10: {aggregate: mean, completions: 10}
    piper-x: {search: piper-x}
    piper-z: {search: piper-z}
    lightgbm: {surrogate: lightgbm}
    without-pymfe: {surrogate: without-pymfe}
    families-15: {surrogate: families-15}
    paper: {surrogate: paper}
    step-forest: {surrogate: forest}
    random: {surrogate: random}
    fixed-structure: {structure: (N&arithmetic&dates)>boosting}  # a structure that is good on most tables

register:
  experiment: piper-surrogate
  variants_experiment: piper-heuristics
  name: piper-surrogate
  portfolio_name: piper-portfolio
  aliases: [paper]  # of the paper's forest
