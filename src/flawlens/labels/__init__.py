"""True and predicted regions: reading them, joining them to images, and matching them."""
