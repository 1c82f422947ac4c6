"""ADS-B extended squitters on 1090 MHz."""
