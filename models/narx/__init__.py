"""The NARX model of a plant's dynamics."""
