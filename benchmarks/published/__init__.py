"""PIPER in seconds on two cores, against the losses that AutoGluon's authors published for four hours on eight."""
