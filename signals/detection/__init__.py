"""Finding bursts in a stream of samples."""
