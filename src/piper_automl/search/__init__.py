"""From a table to a model: the search over structures, and the optimization of the one that it finds."""
