"""All that differs between classification and regression."""
