"""Everything that a service keeps, and all its SQL."""
