"""Studies that are built on the tasks: readers, raters, monitoring and the check of splits."""
