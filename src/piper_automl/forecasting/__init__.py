"""Forecasting many series: from a long table to a panel, through backtests on the engine, to forecasts and bands."""
