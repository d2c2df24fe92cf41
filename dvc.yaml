# Every output is small and lives in git. `persist` keeps DVC from deleting one before its stage has a replacement.
stages:
  download:
    desc: Fetch and check the tables, and pin them in a manifest
    cmd: python -m piper_automl.stages.download
    always_changed: true
    params: [datasets]
    outs:
      - data/manifest.json: {cache: false, persist: true}

  sample:
    desc: Draw distinct random structures for each dataset
    cmd: python -m piper_automl.stages.sample
    deps:
      - data/manifest.json
      - src/piper_automl/grammar/rules.py
      - src/piper_automl/grammar/terms.py
      - src/piper_automl/stages/sample.py
    params: [seed, sample]
    outs:
      - data/structures.json: {cache: false, persist: true}

  # This takes hours, so it depends on labels.version and not on the engine's source.
  optimize:
    desc: Optimize each structure with hyperopt, and score it on test rows
    cmd: python -m piper_automl.stages.optimize
    deps:
      - data/manifest.json
      - data/structures.json
    params: [seed, split, labels]
    outs:
      - data/results: {cache: false, persist: true}

  # This needs the tables, so it too depends on a version and not on source.
  describe:
    desc: Extract the meta-features of the rows that were optimized on
    cmd: python -m piper_automl.stages.describe
    deps:
      - data/manifest.json
    params: [seed, split, meta_features]
    outs:
      - data/meta_features.json: {cache: false, persist: true}

  features:
    desc: Join results, meta-features and structural features into the meta-dataset
    cmd: python -m piper_automl.stages.features
    deps:
      - data/meta_features.json
      - data/results
      - data/structures.json
      - src/piper_automl/stages/features.py
      - src/piper_automl/surrogate/structural.py
    outs:
      - data/meta_dataset.csv: {cache: false, persist: true}

  train:
    desc: Train the random forest on every dataset
    cmd: python -m piper_automl.stages.train
    deps:
      - data/meta_dataset.csv
      - src/piper_automl/stages/features.py
      - src/piper_automl/stages/train.py
      - src/piper_automl/surrogate/forest.py
      - src/piper_automl/surrogate/surrogate.py
    params: [seed, forest, meta_features]
    outs:
      - models/surrogate.npz: {cache: false, persist: true}

  evaluate:
    desc: Judge the forest on each dataset, leaving it out of training
    cmd: python -m piper_automl.stages.evaluate
    deps:
      - data/meta_dataset.csv
      - src/piper_automl/stages/evaluate.py
      - src/piper_automl/stages/features.py
      - src/piper_automl/stages/train.py
      - src/piper_automl/surrogate/forest.py
    params: [seed, forest]
    outs:
      - models/by_dataset.csv: {cache: false, persist: true}
      - models/left_out.csv: {cache: false, persist: true}
    metrics:
      - models/metrics.json: {cache: false, persist: true}

  experience:
    desc: Choose the pipelines that a warm BLDS starts from, and write them into the package
    cmd: python -m piper_automl.stages.experience
    deps:
      - data/results
      - data/structures.json
      - src/piper_automl/stages/experience.py
    outs:
      - src/piper_automl/surrogate/experience.json: {cache: false, persist: true}

  # MLflow's store is not in git, so only this stage can tell whether the store is up to date.
  register:
    desc: Log the run to MLflow, register the surrogate and write it into the package
    cmd: env MLFLOW_DISABLE_TELEMETRY=true python -m piper_automl.stages.register
    always_changed: true
    deps:
      - models/by_dataset.csv
      - models/left_out.csv
      - models/metrics.json
      - models/surrogate.npz
    params: [register]
    outs:
      - src/piper_automl/surrogate/packaged: {cache: false, persist: true}

  portfolio_download:
    desc: Pin the tables that the portfolio is learned on
    cmd: python -m piper_automl.stages.portfolio.download
    always_changed: true
    deps:
      - data/manifest.json
    params: [portfolio.more_datasets]
    outs:
      - data/portfolio_manifest.json: {cache: false, persist: true}

  portfolio_candidates:
    desc: Draw the pipelines that compete for the portfolio
    cmd: python -m piper_automl.stages.portfolio.candidates
    deps:
      - src/piper_automl/stages/portfolio/candidates.py
    params: [seed, portfolio.candidates, portfolio.measure.version]
    outs:
      - data/candidates.json: {cache: false, persist: true}

  # This takes an hour, so it depends on portfolio.measure.version and not on the engine's source.
  portfolio_measure:
    desc: Run every candidate on every table, and keep its predictions and costs
    cmd: python -m piper_automl.stages.portfolio.measure
    deps:
      - data/candidates.json
      - data/portfolio_manifest.json
    params: [seed, portfolio.measure]
    outs:
      - data/measurements: {cache: false, persist: true}

  portfolio_choose:
    desc: Order the candidates, learn their costs, judge both on left-out tables, and write them into the package
    cmd: python -m piper_automl.stages.portfolio.choose
    deps:
      - data/candidates.json
      - data/measurements
      - data/portfolio_manifest.json
      - src/piper_automl/portfolio/costs.py
      - src/piper_automl/portfolio/portfolio.py
      - src/piper_automl/search/auto/selection.py
      - src/piper_automl/stages/portfolio/choose.py
      - src/piper_automl/stages/portfolio/costing.py
      - src/piper_automl/stages/portfolio/order.py
      - src/piper_automl/stages/portfolio/record.py
    params: [seed, portfolio.choose]
    outs:
      - models/portfolio_by_dataset.csv: {cache: false, persist: true}
      - src/piper_automl/portfolio/portfolio.json: {cache: false, persist: true}
    metrics:
      - models/portfolio_metrics.json: {cache: false, persist: true}

  portfolio_register:
    desc: Log the portfolio to MLflow and register it
    cmd: env MLFLOW_DISABLE_TELEMETRY=true python -m piper_automl.stages.portfolio.register
    always_changed: true
    deps:
      - models/portfolio_by_dataset.csv
      - models/portfolio_metrics.json
      - src/piper_automl/portfolio/portfolio.json
    params: [portfolio.register]

plots:
  - spearman:
      template: bar_horizontal
      title: Spearman within each left-out dataset
      x: spearman
      y: {models/by_dataset.csv: dataset}
  - regret:
      template: scatter
      title: Regret in accuracy on each left-out dataset
      x: random_regret
      y: {models/by_dataset.csv: regret}
      x_label: regret of a random choice
      y_label: regret of the first choice
  - predictions:
      template: scatter
      title: Accuracy of structures on left-out datasets
      x: measured
      y: {models/left_out.csv: predicted}
