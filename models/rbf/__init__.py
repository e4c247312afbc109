"""The radial basis function network."""
