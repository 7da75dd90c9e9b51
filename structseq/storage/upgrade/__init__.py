"""Reading the files of earlier formats. Each module brings one format up to the next."""
