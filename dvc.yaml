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
      - models/paper/by_dataset.csv: {cache: false, persist: true}
      - models/paper/left_out.csv: {cache: false, persist: true}
      - models/paper/metrics.json: {cache: false, persist: true}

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

  # DVC cannot watch the files that params.yaml names, so this runs every time. It measures only what is missing,
  # which takes hours, so it goes by record.measure.version and not by the engine's source.
  record:
    desc: Run every candidate on every table, and keep its costs and predictions
    cmd: python -m piper_automl.stages.record
    always_changed: true
    outs:
      - data/record: {cache: false, persist: true}

  portfolio:
    desc: Order the candidates, learn their costs, and replay the marks
    cmd: python -m piper_automl.stages.portfolio
    deps:
      - data/record
      - src/piper_automl/portfolio/costs.py
      - src/piper_automl/ensemble/selection.py
      - src/piper_automl/stages/portfolio.py
      - src/piper_automl/stages/record/candidates.txt
      - src/piper_automl/stages/record/openings.txt
      - src/piper_automl/stages/replay/costing.py
      - src/piper_automl/stages/replay/judging.py
      - src/piper_automl/stages/replay/ordering.py
      - src/piper_automl/stages/replay/recorded.py
      - src/piper_automl/stages/replay/searching.py
    params: [seed, record.candidates, replay]
    outs:
      - models/portfolio: {cache: false, persist: true}

  replay_paper:
    desc: Replay the paper's forest on tables left out
    cmd: python -m piper_automl.stages.heuristic paper
    deps: [data/meta_dataset.csv, data/record, models/portfolio, src/piper_automl/stages/train.py]
    params: [seed, forest, meta_features, replay]
    outs:
      - models/heuristics/paper: {cache: false, persist: true}

  variant:
    foreach: ${variants}
    do:
      desc: Replay a forest on tables left out, and train it on all
      cmd: python -m piper_automl.stages.heuristic ${key}
      deps:
        - data/record
        - models/portfolio
        - src/piper_automl/stages/replay/contenders.py
        - src/piper_automl/stages/replay/lessons.py
        - src/piper_automl/surrogate/heuristic.py
        - src/piper_automl/surrogate/likeness.py
        - src/piper_automl/surrogate/steps.py
      params: [seed, meta_features, replay, "variants.${key}"]
      outs:
        - models/heuristics/${key}: {cache: false, persist: true}

  heuristic:
    foreach: ${heuristics}
    do:
      desc: Replay a class of your own on tables left out, and train it on all
      cmd: python -m piper_automl.stages.heuristic ${key}
      deps:
        - data/record
        - models/portfolio
        - ${item.file}
        - src/piper_automl/stages/replay/lessons.py
        - src/piper_automl/surrogate/likeness.py
        - src/piper_automl/surrogate/steps.py
      params: [seed, meta_features, replay, "heuristics.${key}"]
      outs:
        - models/heuristics/${key}: {cache: false, persist: true}

  compare:
    desc: Make the heuristic that searches best the champion, and write it into the package
    cmd: python -m piper_automl.stages.compare --package
    deps: [models/heuristics, models/paper/metrics.json, models/portfolio, src/piper_automl/stages/replay/comparison.py]
    params: [variants, heuristics]
    outs:
      - models/champion.npz: {cache: false, persist: true}
      - models/comparison.csv: {cache: false, persist: true}
      - src/piper_automl/portfolio/portfolio.json: {cache: false, persist: true}
      - src/piper_automl/surrogate/packaged/champion.npz: {cache: false, persist: true}
    metrics:
      - models/metrics.json: {cache: false, persist: true}
    plots:
      - models/comparison.png: {cache: false, persist: true}

  # MLflow's store is not in git, so only this stage can tell whether the store is up to date.
  publish:
    desc: Log the comparison to MLflow, and register the surrogates and the portfolio
    cmd: python -m piper_automl.stages.publish
    always_changed: true
    deps: [models/champion.npz, models/comparison.csv]
