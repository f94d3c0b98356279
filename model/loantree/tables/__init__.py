"""Files in and out: CSV and its kin, workbooks and Parquet, as people really save them."""
