# Every output is small and lives in git. `persist` keeps DVC from deleting one before its stage has a replacement.
vars:
  # The stages from `sample` to `register` run once for each grammar. `section` is where params.yaml has its settings.
  - grammars:
      paper:
        section: ""
        forests: forest
        tables: data/manifest.json
        sampled_for: data/manifest.json
        data: data
        models: models/surrogate.npz
        left_out: models/paper
        rules: rules.py
        features: paper_features.py
        training: train.py
        surrogate: paper_surrogate.py
      families:
        section: families.
        forests: families
        tables: data/record
        sampled_for: data/families/meta_features.json
        data: data/families
        models: models/families
        left_out: models/left_out
        rules: family_rules.py
        features: family_features.py
        training: family_forests.py
        surrogate: family_surrogate.py

stages:
  download:
    desc: Fetch and check the tables, and pin them in a manifest
    cmd: python -m piper_automl.stages.download
    always_changed: true
    params: [datasets]
    outs:
      - data/manifest.json: {cache: false, persist: true}

  sample:
    foreach: ${grammars}
    do:
      desc: Draw distinct random structures for each table
      cmd: python -m piper_automl.stages.sample ${key}
      deps:
        - ${item.sampled_for}
        - src/piper_automl/grammar/${item.rules}
        - src/piper_automl/grammar/terms.py
        - src/piper_automl/stages/sample.py
      params: [seed, "${item.section}sample"]
      outs:
        - ${item.data}/structures.json: {cache: false, persist: true}

  # This takes hours, so it depends on labels.version and not on the engine's source.
  optimize:
    foreach: ${grammars}
    do:
      desc: Optimize each structure with hyperopt, and score it on test rows
      cmd: python -m piper_automl.stages.optimize ${key}
      deps: ["${item.sampled_for}", "${item.data}/structures.json"]
      params: [seed, "${item.section}split", "${item.section}labels"]
      outs:
        - ${item.data}/results: {cache: false, persist: true}

  # This needs the tables, so it too depends on a version and not on source.
  describe:
    foreach: ${grammars}
    do:
      desc: Extract the meta-features of the rows that are optimized on
      cmd: python -m piper_automl.stages.describe ${key}
      deps: [data/manifest.json, "${item.tables}"]
      params: [seed, "${item.section}split", meta_features]
      outs:
        - ${item.data}/meta_features.json: {cache: false, persist: true}

  features:
    foreach: ${grammars}
    do:
      desc: Join results, meta-features and structural features into the meta-dataset
      cmd: python -m piper_automl.stages.features ${key}
      deps:
        - ${item.data}/meta_features.json
        - ${item.data}/results
        - ${item.data}/structures.json
        - src/piper_automl/stages/features.py
        - src/piper_automl/surrogate/${item.features}
      outs:
        - ${item.data}/meta_dataset.csv: {cache: false, persist: true}

  train:
    foreach: ${grammars}
    do:
      desc: Train the random forest on every table
      cmd: python -m piper_automl.stages.train ${key}
      deps:
        - ${item.data}/meta_dataset.csv
        - src/piper_automl/stages/${item.training}
        - src/piper_automl/surrogate/forest.py
        - src/piper_automl/surrogate/${item.surrogate}
      params: [seed, "${item.forests}", meta_features]
      outs:
        - ${item.models}: {cache: false, persist: true}

  evaluate:
    foreach: ${grammars}
    do:
      desc: Judge the forest on tables that are left out of its training
      cmd: python -m piper_automl.stages.evaluate ${key}
      deps:
        - ${item.data}/meta_dataset.csv
        - src/piper_automl/stages/evaluate.py
        - src/piper_automl/stages/${item.training}
        - src/piper_automl/surrogate/forest.py
      params: [seed, "${item.forests}"]
      outs:
        - ${item.left_out}: {cache: false, persist: true}

  # MLflow's store is not in git, so only this stage can tell whether the store is up to date.
  register:
    foreach: ${grammars}
    do:
      desc: Log the forest to MLflow and register it
      cmd: python -m piper_automl.stages.register ${key}
      always_changed: true
      deps: ["${item.left_out}", "${item.models}"]
      params: [register]

  # DVC cannot watch the files that params.yaml names, so this runs every time. It measures only what is missing,
  # which takes hours, so it goes by record.measure.version and not by the engine's source.
  record:
    desc: Run every candidate on every table, and keep its costs and predictions
    cmd: python -m piper_automl.stages.record
    always_changed: true
    outs:
      - data/record: {cache: false, persist: true}

  portfolio:
    desc: Order the candidates, learn their costs, and replay the baselines
    cmd: python -m piper_automl.stages.portfolio
    deps:
      - data/record
      - src/piper_automl/surrogate/portfolio/costs.py
      - src/piper_automl/search/ensemble/selection.py
      - src/piper_automl/stages/portfolio.py
      - src/piper_automl/stages/record/candidates.txt
      - src/piper_automl/stages/record/openings.txt
      - src/piper_automl/stages/replay/learned_costs.py
      - src/piper_automl/stages/replay/left_out_groups.py
      - src/piper_automl/stages/replay/portfolio_order.py
      - src/piper_automl/stages/replay/prediction_arrays.py
      - src/piper_automl/stages/replay/replayed_search.py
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
        - src/piper_automl/stages/replay/listed_heuristics.py
        - src/piper_automl/stages/replay/training_steps.py
        - src/piper_automl/surrogate/heuristic.py
        - src/piper_automl/surrogate/similarity.py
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
        - src/piper_automl/stages/replay/training_steps.py
        - src/piper_automl/surrogate/similarity.py
        - src/piper_automl/surrogate/steps.py
      params: [seed, meta_features, replay, "heuristics.${key}"]
      outs:
        - models/heuristics/${key}: {cache: false, persist: true}

  # DVC cannot watch the files that params.yaml names, so this runs every time. All searches take half an
  # hour, so it runs only those that have no result, and depends on no source.
  searches:
    desc: Run a real search for each variant, table and seed
    cmd: python -m piper_automl.stages.searches
    always_changed: true
    deps: [models/families, models/heuristics, models/surrogate.npz]
    params: [searches]
    outs:
      - data/searches: {cache: false, persist: true}

  compare:
    desc: Compare the searches and the replays, and make the surrogate that searches best the champion
    cmd: python -m piper_automl.stages.compare
    deps:
      - data/searches
      - models/families
      - models/heuristics
      - models/left_out
      - models/paper
      - models/portfolio
      - src/piper_automl/stages/replay/comparison.py
      - src/piper_automl/stages/searches/comparison.py
    params: [variants, heuristics, searches]
    outs:
      - models/champion.npz: {cache: false, persist: true}
      - models/comparison.csv: {cache: false, persist: true}
      - models/metrics.json: {cache: false, persist: true}
      - models/searches.csv: {cache: false, persist: true}
    metrics:
      - models/searches: {cache: false, persist: true}
    plots:
      - models/comparison.png: {cache: false, persist: true}
      - models/searches.png: {cache: false, persist: true}

  # MLflow's store is not in git, so only this stage can tell whether the store is up to date.
  publish:
    desc: Log the comparisons to MLflow, register the champion and the portfolio, and write both into the package
    cmd: python -m piper_automl.stages.publish --package
    always_changed: true
    deps: [models/champion.npz, models/comparison.csv, models/searches.csv]
