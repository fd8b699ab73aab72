"""The characteristics of a defect: colour, shape and context."""
