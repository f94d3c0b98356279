"""From an applicant to a decision, its path, its reasons and what would change it."""
