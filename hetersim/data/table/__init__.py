"""Tables in CSV, Parquet and NPZ files."""
