"""Studies: what every task shares, from the options to the engine that runs them."""
