"""The emitterwatch command. Commands import what they need when they run, so start-up stays quick."""
