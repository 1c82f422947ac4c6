"""Training the modulation SVM."""
