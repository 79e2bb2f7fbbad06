"""Dataset -> Manifold."""
