"""How a model treats the groups of a column: their rates and calibration, and the ratios between them."""
