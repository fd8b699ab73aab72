"""What helps without retraining."""
