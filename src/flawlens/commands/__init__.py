"""Each command's parameters and help. They load nothing heavy until they run."""
