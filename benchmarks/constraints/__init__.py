"""PIPER against LightGBM and a GLM, under monotonic constraints and with an exposure."""
