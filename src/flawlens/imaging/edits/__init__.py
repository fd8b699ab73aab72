"""Edits to pixels whose effect on the labels is known: of one defect, or of the whole image."""
