"""Pretrained backbones, from the Hugging Face hub and from the extra `geo`."""
