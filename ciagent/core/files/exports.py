"""How an export is told from other folders and other Parquet files."""

# Spark and pyarrow pass over a name that starts so.
MANIFEST = "_ciagent.json"
PARQUET_KEY = "ciagent_format_version"
