"""The names of PIPER's families of operators, which a structure may use in place of `t` and `e`."""

# These transformers replace the columns that they read.
REPLACING_FAMILIES = ("scale", "rotate")
# These generate further features from the table's own columns, so they belong beside the table.
GENERATING_FAMILIES = ("means", "aggregates", "arithmetic", "words", "dates", "indicators")
# This one generates columns from related tables. It has no operator, and `history.py` says why.
HISTORY = "history"
LEARNER_FAMILIES = ("boosting", "forest", "kernel", "network", "linear", "neighbours")

# Each family with the symbol that it narrows down.
FAMILIES = dict.fromkeys((*REPLACING_FAMILIES, *GENERATING_FAMILIES), "t") | dict.fromkeys(LEARNER_FAMILIES, "e")
