"""What a service tells the outside without being asked."""
