"""TFLite_Detection_PostProcess: an SSD's boxes, decoded and thinned by non-maximum suppression."""
