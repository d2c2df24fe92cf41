"""What the default strategy loses without each of its heuristics. The method is in results/ablation/README.md."""
