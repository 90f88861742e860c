"""What refusals advise. None asks for what the file shows to be done already."""

ONE_SCALE = "quantise the model so that this layer's tensors share one scale and zero point"
SYMMETRIC_WEIGHTS = "quantise its weights symmetrically, to int8 or int4"
SMALLER_LAYER = "use a smaller layer"
