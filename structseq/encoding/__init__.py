"""From tokens to the rows of numbers that models score."""
