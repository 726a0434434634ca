"""Training infrastructure: checkpoints, the FSDP strategy, the optimizer and the progress bar."""
