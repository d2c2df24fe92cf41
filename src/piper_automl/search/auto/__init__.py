"""The default strategy: a portfolio, then tuning, stacking and search, all feeding one ensemble."""
