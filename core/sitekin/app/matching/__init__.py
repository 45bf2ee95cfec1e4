"""The page Match controls."""
