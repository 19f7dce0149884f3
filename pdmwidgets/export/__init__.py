"""Files made from a workspace: tables, a GIF and the report."""
