"""Upstream CIAgent's Python and pytest interface, as a thin layer over our runner."""
