"""A reader for each label format. Each returns a `LabelSet`."""
