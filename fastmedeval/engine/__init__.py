"""The pipeline that runs every task, and its contracts with metrics and tasks."""
