"""The processes that run trials, on this machine or on a Dask cluster."""
