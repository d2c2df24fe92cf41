from piper_automl.stages.project import run_stage
from piper_automl.stages.searches.stage import searches

run_stage(searches)
