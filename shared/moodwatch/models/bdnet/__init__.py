"""BD-Net: the coming week's mood state and risk of an onset. See docs/models/bdnet.md."""
