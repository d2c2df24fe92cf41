"""The stages that learn the portfolio: pipelines to start from, and what a pipeline costs."""
