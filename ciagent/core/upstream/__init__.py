"""The file formats that we share with upstream CIAgent: traces, goldens and conversations."""
