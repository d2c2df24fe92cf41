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
      - src/piper_automl/stages/verdict.py
      - src/piper_automl/surrogate/forest.py
    params: [seed, forest]
    outs:
      - models/paper/by_dataset.csv: {cache: false, persist: true}
      - models/paper/left_out.csv: {cache: false, persist: true}
    metrics:
      - models/paper/metrics.json: {cache: false, persist: true}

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
    desc: Log the paper's forest to MLflow, register it and write it into the package
    cmd: python -m piper_automl.stages.register
    always_changed: true
    deps:
      - models/paper/left_out.csv
      - models/surrogate.npz
    params: [register]
    outs:
      - src/piper_automl/surrogate/packaged/paper.npz: {cache: false, persist: true}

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
    cmd: python -m piper_automl.stages.portfolio.register
    always_changed: true
    deps:
      - models/portfolio_by_dataset.csv
      - models/portfolio_metrics.json
      - src/piper_automl/portfolio/portfolio.json
    params: [portfolio.register]

  # This takes an hour, so it depends on survey.measure.version and not on the engine's source.
  survey:
    desc: Run paired trials of random structures on every table, and a part of them again with another seed
    cmd: python -m piper_automl.stages.survey.measure
    deps:
      - data/portfolio_manifest.json
      - src/piper_automl/grammar/rules.py
      - src/piper_automl/stages/survey/design.py
    params: [seed, sample.grammar, survey.sample, survey.samples, survey.measure]
    outs:
      - data/survey: {cache: false, persist: true}
      - data/survey_repeat: {cache: false, persist: true}

  survey_describe:
    desc: Extract the meta-features of the rows that the survey trained on
    cmd: python -m piper_automl.stages.survey.describe
    deps:
      - data/portfolio_manifest.json
    params: [seed, survey.measure, meta_features]
    outs:
      - data/survey_meta_features.json: {cache: false, persist: true}

  survey_labels:
    desc: Build the survey's meta-dataset, and measure how well two seeds agree
    cmd: python -m piper_automl.stages.survey.labels
    deps:
      - data/survey
      - data/survey_meta_features.json
      - data/survey_repeat
      - src/piper_automl/stages/survey/labels.py
      - src/piper_automl/surrogate/flow.py
      - src/piper_automl/surrogate/structural.py
    params: [seed, survey]
    outs:
      - data/survey.csv: {cache: false, persist: true}
    metrics:
      - models/survey_metrics.json: {cache: false, persist: true}

  # Apart from the other variants, so that a change to `forest` repeats none of those.
  paper_variant:
    desc: Judge the paper's forest on the survey's left-out datasets
    cmd: python -m piper_automl.stages.survey.variant paper
    deps:
      - data/meta_dataset.csv
      - data/survey.csv
      - src/piper_automl/stages/survey/heuristics.py
      - src/piper_automl/stages/survey/variant.py
      - src/piper_automl/stages/train.py
      - src/piper_automl/stages/verdict.py
    params: [seed, forest, meta_features, survey.groups]
    outs:
      - models/variants/paper: {cache: false, persist: true}

  variant:
    foreach: ${variants}
    do:
      desc: Judge a heuristic on left-out datasets, and train it on all
      cmd: python -m piper_automl.stages.survey.variant ${key}
      deps:
        - data/meta_dataset.csv
        - data/survey.csv
        - src/piper_automl/search/best_first.py
        - src/piper_automl/stages/survey/heuristics.py
        - src/piper_automl/stages/survey/variant.py
        - src/piper_automl/stages/train.py
        - src/piper_automl/stages/verdict.py
      params: [seed, sample.grammar, meta_features, survey.groups, "variants.${key}"]
      outs:
        - models/variants/${key}: {cache: false, persist: true}

  promote:
    desc: Make the best variant the champion, if it does better than the champion does
    cmd: python -m piper_automl.stages.survey.promote
    deps:
      - data/survey.csv
      - models/variants
      - src/piper_automl/stages/survey/origin.py
      - src/piper_automl/stages/survey/promote.py
    params: [variants, register.name]
    outs:
      - models/by_dataset.csv: {cache: false, persist: true}
      - models/champion.json: {cache: false, persist: true}
      - models/champion.npz: {cache: false, persist: true}
      - models/left_out.csv: {cache: false, persist: true}
    metrics:
      - models/metrics.json: {cache: false, persist: true}

  survey_register:
    desc: Log the variants to MLflow, register their surrogates, and write the champion into the package
    cmd: python -m piper_automl.stages.survey.register
    always_changed: true
    deps:
      - models/champion.json
      - models/champion.npz
      - models/variants
      - src/piper_automl/surrogate/packaged/paper.npz
    params: [register]
    outs:
      - src/piper_automl/surrogate/packaged/champion.npz: {cache: false, persist: true}

plots:
  - spearman:
      template: bar_horizontal
      title: Spearman within each left-out dataset
      x: spearman
      y: {models/by_dataset.csv: dataset}
  - regret:
      template: scatter
      title: Regret in log loss on each left-out dataset
      x: random_regret
      y: {models/by_dataset.csv: regret}
      x_label: regret of a random choice
      y_label: regret of the first choice
  - predictions:
      template: scatter
      title: The champion's predictions on left-out datasets
      x: measured
      y: {models/left_out.csv: predicted}
