"""A seeded synthetic market."""
