"""Small tools that know nothing of tables or pipelines, and that every other package may use."""
