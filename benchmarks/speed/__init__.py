"""The speed and memory of single features, each as a ratio within one run."""
