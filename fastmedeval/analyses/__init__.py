"""Built on the tasks: readers, raters, monitoring, sample size and the check of splits."""
