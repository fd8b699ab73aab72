"""From images to pixels, millimetres and control charts."""
