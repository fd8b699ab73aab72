"""Generated parts, for the demo and for the manual's examples."""
