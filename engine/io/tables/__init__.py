"""Tables of coordinates, covariates and results."""
