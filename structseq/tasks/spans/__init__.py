"""Raw text with spans of characters."""
