"""The components of panels: rows, tabs, messages, tables, uploads and downloads."""
