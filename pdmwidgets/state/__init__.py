"""The state behind the panels, in plain Python: the study, its selection, history and file."""
