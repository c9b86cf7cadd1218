"""The factor catalogue, its point-in-time inputs, and cleaning."""
