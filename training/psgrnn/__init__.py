"""The method of the PSGRNN paper."""
