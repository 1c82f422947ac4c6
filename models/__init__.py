"""Windows to decisions: networks, the rejector, bundles and engines."""
