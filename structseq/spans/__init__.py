"""Spans of characters in raw text: all that lies between a string and a tagger of tokens.

text --windows--> Windows --finder--> ScoredSpans --model--> a list of TextSpan for each text
"""
