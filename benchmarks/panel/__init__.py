"""PIPER and its peers on the tables of tables.csv, by the loss on rows that none of them saw."""
