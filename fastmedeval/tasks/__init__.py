"""One package a task: it checks its input, prepares once, and scores under weights."""
