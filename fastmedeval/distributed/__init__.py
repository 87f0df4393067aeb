"""Binary predictions that arrive in batches, or that stay in Dask's partitions."""
