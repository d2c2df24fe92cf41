"""From the trials of a search to one fitted model: weighing them, deciding, and the final fit.

Weights are chosen on the problem's loss, which is steadier than a score such as accuracy. An ensemble joins its
members' graphs under one more node, so a node that they share is computed once. It counts as a trial.

One fit on all rows is several times as quick to ask as the fold models, so members are refitted as time allows. Forests
and networks keep the mean of their fold models, which is better than one fit.
"""
