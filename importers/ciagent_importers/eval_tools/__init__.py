"""Importers for the result files of eval tools."""
