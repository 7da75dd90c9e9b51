"""All the guessing: from a file's contents to the schema by which it is parsed."""
