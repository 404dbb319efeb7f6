from skda._design.shapes import with_shapes as with_curves

LABEL_RIDGE = 0.01
__all__ = ["LABEL_RIDGE", "with_curves"]
