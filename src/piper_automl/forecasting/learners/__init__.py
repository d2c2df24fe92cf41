"""The learners that forecast. Each is an operator, and its fitted model forecasts every series of a panel."""
