"""Sensors and workers on many hosts, over NATS JetStream."""
