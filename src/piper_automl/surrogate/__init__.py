"""All that PIPER has learned on other tables, and the features that it reads of a new one.

`paper_surrogate` is the paper's random forest, `family_surrogate` is the same kind of forest for structures that name
families, and `heuristic` rates the single steps of the default strategy. `portfolio` holds the pipelines to try first,
and the model of what they cost. The stages train all of these, and `packaged` has the copies that a fit uses by
default.
"""
