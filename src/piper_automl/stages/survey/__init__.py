"""The stages that measure steadier labels than the paper's, compare heuristics on them and promote the best."""
