"""Datasets, label files, batches and augmentation."""
