"""What a service remembers. Each change takes effect only once the store has committed it."""
