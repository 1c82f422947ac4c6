"""Features to scores: emitters' templates, their fitting, and the extreme-value threshold."""
