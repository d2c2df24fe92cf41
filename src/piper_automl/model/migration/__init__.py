"""Upgrading model files of earlier formats as they are read, so that all other code knows only the present one.

Format 2 adds a trial's sample and training score, and the settings of optimizers. Format 3 adds ensembles and PIPER's
own operators. Format 4 adds free text, the parts of dates, scores and scrambled rows. All four hold classifiers, name
PIPER's types by their modules, and hold scikit-learn's estimators without a wrapper.

Format 5 adds regression, tags for types, decisions, warnings, feature generators, refits, intervals and summaries of
the columns. Format 6 divides the header into parts, and adds hashes of the training rows, their period and how the
model was validated.
"""
