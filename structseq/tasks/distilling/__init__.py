"""`train --teacher --unlabelled`: a quick model learns from a slow one's answers."""
