"""Running trials, each of which fits one pipeline's graph on folds and scores it.

`Engine` is the entrance. It sends each trial to a worker process, where a `TrialRunner` fits the nodes that the store
does not hold yet, and it records the result in the `Journal`. A `RunFolder` keeps the journal and the store on disk.

With K-fold validation, a plain pipeline has one plan of folds, and a stack has one for each fold. With any other
splitter, each split has its own plan. No node is fitted on its validation rows, though those rows do set up to three
numbers for a default learner: the two of its calibration, and its number of rounds.
"""
