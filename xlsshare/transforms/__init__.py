"""The passes that change a graph. `flow/pipeline.py` lists them in the order in which they run."""
