"""The reward for photographs with no labels: a verifier checks each claim against the image."""
