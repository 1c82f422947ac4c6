"""Following emitters and strangers over time. Nothing here reads a clock or a socket."""
