"""What the camera can get away with."""
