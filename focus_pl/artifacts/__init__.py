"""What this project stores: checkpoints, exports and test results."""
