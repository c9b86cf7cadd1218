"""Vendors' files in, tables out."""
