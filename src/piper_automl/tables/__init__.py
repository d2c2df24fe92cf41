"""The one entrance for data: files and sources, column types, labels and folds."""
