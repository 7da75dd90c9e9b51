"""From the records of trials to statistics, tables, plots and a page."""
