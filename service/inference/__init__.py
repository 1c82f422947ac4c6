"""From windowed bursts to decisions, and to their modulation."""
