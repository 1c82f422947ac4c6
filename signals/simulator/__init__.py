"""Same-model transmitters that differ only in their hardware."""
