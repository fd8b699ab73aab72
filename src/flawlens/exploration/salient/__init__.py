"""Salient features of numbers per image or part, by principles D1 to D5 of the paper on exploratory analysis."""
