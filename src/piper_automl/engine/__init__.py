"""Running trials: a pipeline's graph, on folds.

With K-fold validation a plain pipeline has one plan of folds, and a stack one for each fold. With any other splitter
each split has its own. No node is fitted on its validation rows, though they do set up to three numbers for a default
estimator: the two of its calibration, and its rounds.

A model is made of the fold models that its trial trained, so finishing needs no fit. In a run folder, a trial is
written after its nodes and before anyone hears of it.
"""
