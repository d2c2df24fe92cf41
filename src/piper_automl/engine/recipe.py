# TRANSITION
from piper_automl.model.recipe import RecipeStep, fit_recipe  # noqa: F401
from piper_automl.model.refit_inputs import table_for, with_known_names  # noqa: F401
