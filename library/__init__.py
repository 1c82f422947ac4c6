"""The interface for Python programs. `top` holds the file that gives it the name `emitterwatch`."""
