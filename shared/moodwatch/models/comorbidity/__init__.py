"""PsychoGraph-Net: the network of diagnoses, and a model of each admission's part of it."""
