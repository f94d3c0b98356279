"""From an applicant to a decision, its path and its reasons."""
