"""The files that tables come in, each read as far as its format goes."""
