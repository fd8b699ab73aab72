"""Users' models: from pixels to regions or scores."""
