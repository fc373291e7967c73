"""The markers that identify an export's folder and its Parquet files."""

# Spark and pyarrow skip files whose name starts with an underscore.
MANIFEST = "_ciagent.json"
PARQUET_KEY = "ciagent_format_version"
