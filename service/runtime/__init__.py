"""Running a node: its HTTP server and its child processes."""
