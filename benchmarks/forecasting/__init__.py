"""How well PIPER forecasts. Each module but `figures` adds to a file in results/forecasting, and resumes.

python -m benchmarks.forecasting.accuracy FOLDER piper [PANEL ...]
python -m benchmarks.forecasting.accuracy FOLDER seasonal-naive
python -m benchmarks.forecasting.accuracy FOLDER autogluon-high spare    # With autogluon.timeseries installed.
python -m benchmarks.forecasting.smoothing_speed FOLDER PANEL            # With statsforecast installed.
python -m benchmarks.forecasting.scale
python -m benchmarks.forecasting.figures
"""
