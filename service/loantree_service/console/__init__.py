"""The console: pages for analysts, reviewers and compliance officers."""
