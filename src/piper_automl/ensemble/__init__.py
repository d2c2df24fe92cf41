"""From the trials of a search to one fitted model: weighing them, deciding, and the final fit."""
