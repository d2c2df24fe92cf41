"""PIPER against AutoGluon, FLAML, TPOT and a default forest, on the same splits and cores."""
