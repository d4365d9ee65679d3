"""Compare new rows with training, a leaf or a line at a time."""

from plaintree.explain.segments.sums import SegmentSums, segment_sums
from plaintree.explain.segments.table import Segment, Segments, segments, segments_of

__all__ = ["Segment", "SegmentSums", "Segments", "segment_sums", "segments", "segments_of"]
