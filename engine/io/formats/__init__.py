"""One module for each file format of points, outlines or annotations."""
