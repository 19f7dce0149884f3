"""Charts of shapes, scores and variances. They know nothing of widgets or of the workspace."""
