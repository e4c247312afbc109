"""Forward selection by orthogonal least squares. The caller decides what to add."""

import numpy as np


class ForwardSelection:
    def __init__(self, candidates: np.ndarray, residual: np.ndarray, basis: np.ndarray) -> None:
        self.candidates = candidates  # (candidates, rows)
        self.residual = residual  # (rows,)
        self.basis = basis  # (terms, rows), orthonormal; the candidates and the residual start orthogonal to it
        self.sizes = np.einsum("ij,ij->i", candidates, candidates)  # squared lengths outside the basis's span
        self.overlaps = candidates @ residual

    def gains(self, least_size: np.ndarray) -> np.ndarray:
        """How much each candidate would lower the squared error; 0 where little of it lies outside the span."""
        return np.where(self.sizes > least_size, self.overlaps**2 / np.maximum(self.sizes, least_size), 0)

    def add(self, term: np.ndarray) -> None:
        """One step of Gram-Schmidt."""
        direction = term - self.basis @ term @ self.basis
        direction /= np.linalg.norm(direction) + 1e-20
        along, explained = self.candidates @ direction, direction @ self.residual
        self.residual = self.residual - explained * direction
        self.overlaps, self.sizes = self.overlaps - explained * along, self.sizes - along**2
        self.basis = np.vstack([self.basis, direction])
