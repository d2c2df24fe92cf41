from piper_automl.stages.project import run_stage
from piper_automl.stages.record.stage import record

run_stage(record)
