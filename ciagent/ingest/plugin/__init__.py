"""The interface between the import and its plug-ins. `ciagent.importer` is the public part."""
