"""This folder is put on the PYTHONPATH of agents' servers, so it holds only `sitecustomize`."""
