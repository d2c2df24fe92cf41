# Every output is small and lives in git. `persist` keeps DVC from deleting one before its stage has a replacement.
stages:
  # DVC cannot watch the files that params.yaml names, so this runs every time. It measures only what is missing.
  record:
    desc: Run every candidate on every table, and keep its costs and predictions
    cmd: python -m piper_automl.stages.record
    always_changed: true
    outs:
      - data/record: {cache: false, persist: true}

  portfolio:
    desc: Order the candidates, learn their costs, and replay the marks
    cmd: python -m piper_automl.stages.portfolio
    deps: [data/record]
    params: [seed, record.candidates, replay]
    outs:
      - models/portfolio: {cache: false, persist: true}

  variant:
    foreach: ${variants}
    do:
      desc: Replay a forest on tables left out, and train it on all
      cmd: python -m piper_automl.stages.heuristic ${key}
      deps: [data/record, models/portfolio]
      params: [seed, meta_features, replay, "variants.${key}"]
      outs:
        - models/heuristics/${key}: {cache: false, persist: true}

  heuristic:
    foreach: ${heuristics}
    do:
      desc: Replay a class of your own on tables left out, and train it on all
      cmd: python -m piper_automl.stages.heuristic ${key}
      deps: [data/record, models/portfolio, "${item.file}"]
      params: [seed, meta_features, replay, "heuristics.${key}"]
      outs:
        - models/heuristics/${key}: {cache: false, persist: true}

  compare:
    desc: Make the heuristic that searches best the champion
    cmd: python -m piper_automl.stages.compare
    deps: [models/heuristics, models/portfolio]
    params: [variants, heuristics]
    outs:
      - models/champion.npz: {cache: false, persist: true}
      - models/comparison.csv: {cache: false, persist: true}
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
