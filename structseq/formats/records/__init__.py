"""Parsed fields as records: rows of CSV, CSL-JSON and BibTeX."""
