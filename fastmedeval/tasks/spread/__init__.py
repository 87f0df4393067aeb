"""`evaluate` on Dask columns. The workers run the same scorers on their partitions."""
