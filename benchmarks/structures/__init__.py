"""What the surrogate of structures is worth in real searches, on half of the record's tables.

Run it in the project's folder, with the record's files in the folder that params.yaml names. Each search gets a forest
that was trained without its table's fifth of the tables. It goes on from where it stopped.
"""

from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results" / "structures"
