"""What has changed since a good period."""
