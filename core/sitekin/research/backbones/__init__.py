"""Which layer of which frozen backbone, pooled how, predicts the most."""

DEFAULT_MODELS = ("microsoft/resnet-50", "facebook/dinov2-small")
POOLING_LABELS = {"mean": "Mean", "min": "Min", "max": "Max", "cls": "CLS"}
SIZE_MATCHED = "size_matched"
"""A baseline among the poolings: a ResNet's last layer, averaged to an earlier one's width."""
FAMILY_LABELS = {"resnet": "ResNet", "vit": "ViT", "": "Embeddings"}
MEASURES = {"mean": "R²", "q": "Q", "leak_free_mean": "Leak-free R²", "leak_free_q": "Leak-free Q"}
