"""NeuCo-Bench's protocol: its files, its linear probe and its ranking."""
