"""From exported files to rows in the store."""
