"""The bundled importers, loaded through the entry-point group `ciagent.importers`."""
