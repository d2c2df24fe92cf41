"""Real searches with each variant that params.yaml lists under `searches`, and how the variants compare."""
