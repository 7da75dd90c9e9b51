"""Event logs: tables with a row for each event, XES files, and pandas frames."""
