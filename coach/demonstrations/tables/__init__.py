"""Making a dataset from a table of logs: a CSV file, a Parquet file, or arrays."""
