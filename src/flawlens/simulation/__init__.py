"""Generated parts and a simple detector, for the demo."""
