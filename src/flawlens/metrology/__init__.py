"""From images to pixels and millimetres: gauge and calibrate."""
