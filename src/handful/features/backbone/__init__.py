"""Pretrained backbones: finding the weights, building the network, and running it."""
