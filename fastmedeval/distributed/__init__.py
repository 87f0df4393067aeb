"""Any task's batches, and binary predictions that stay in Dask's partitions."""
