"""From the trials of a search to one fitted model.

`pool.py` keeps the trials that may join the ensemble, `selection.py` weighs them, and `final_fit.py` makes the model.
The weights are chosen on the problem's loss, which is steadier than a score such as accuracy. An ensemble joins the
graphs of its members under one more node, so a node that they share is computed once. It counts as a trial.
"""
