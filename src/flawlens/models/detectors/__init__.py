"""Models whose answer is a list of regions. `opening.open_detector` makes one of what the user gave."""
