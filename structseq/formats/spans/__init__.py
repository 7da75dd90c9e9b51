"""Files of raw text with spans of characters, as annotation tools write them."""
