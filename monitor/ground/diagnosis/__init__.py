"""Training of diagnosis: features, their selection, the classifiers and their fusion."""
