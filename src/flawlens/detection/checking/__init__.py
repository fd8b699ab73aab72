"""`check`: labels that a person should look at again, and test images that are copies of training images."""
