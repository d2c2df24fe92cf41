"""The engine that both halves share: pipelines run as cached graphs, in workers that can be killed."""
