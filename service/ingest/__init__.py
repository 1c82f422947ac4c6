"""From a source to windowed bursts."""
