"""The torch encoders that turn a window of one layer into 128 numbers."""
