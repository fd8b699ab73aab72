"""Groups, shuffles and intervals."""
