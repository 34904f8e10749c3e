"""The review page: one HTML file on which a clinician grades cases."""

from chartproof.review.page import Written, write_report

__all__ = ["Written", "write_report"]
