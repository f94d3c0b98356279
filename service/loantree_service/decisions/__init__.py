"""The use cases: deciding, reviewing, following up and auditing."""
