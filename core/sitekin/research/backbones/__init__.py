"""Which layer of which frozen backbone, pooled how, predicts the most."""
