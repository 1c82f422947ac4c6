"""Cyclic analysis: what a signal's hidden periodicities say about its modulation."""

MAX_SAMPLES = 1 << 17  # of a burst that are looked at
FOURFOLD = ("qpsk", "oqpsk", "qam16", "qam64")  # their last cyclic frequency is four times the carrier
TWO_TONES = ("msk", "gfsk", "cpfsk", "2fsk")
