"""This folder is put on the PYTHONPATH of rehearsed agents, so it holds only `sitecustomize`."""
