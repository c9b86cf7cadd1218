"""Kernel-PCA stock selection: components, regression, cross-validation and picks."""
